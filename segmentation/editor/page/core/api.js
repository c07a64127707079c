// Talking to the server. A failure is an Error with a message for the user. Trying again is no use if it is `lasting`.

export const STOPPED = "the editor has stopped. Run actionseg view again, and open the address that it prints.";

async function request(url, options) {
  const reply = await fetch(url, options).catch(() => null);
  if (!reply || reply.status === 403) throw new Error(STOPPED);
  if (!reply.ok) throw Object.assign(new Error(await reply.text()), { lasting: reply.status < 500 });
  return reply;
}

export const address = (name, query) => `${name}?${new URLSearchParams(query)}`;
export const get = async (name, query = {}) => (await request(address(name, query))).json();
export const getBytes = async (name, query) => (await request(address(name, query))).arrayBuffer();
export const post = async (name, body = {}) =>
  (await request(name, { method: "POST", body: JSON.stringify(body) })).json();
