// Making elements, and the few that every view shares. Text only ever goes in as text.

export const find = (selector, within = document) => within.querySelector(selector);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

export const button = (text, onclick, properties = {}) =>
  element("button", { type: "button", onclick, ...properties }, text);
export const named = (text) => element("span", { className: "name", title: text }, text);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
export const sentence = (text) => (/^[a-z]+ /.test(text) ? text[0].toUpperCase() + text.slice(1) : text);
export const themeColour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** Leaves it alone if nothing changes, so that a screen reader does not say it again. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/** Marks the one of some buttons that has this value under `key` in its data set. */
export function markCurrent(key, value) {
  for (const one of document.querySelectorAll(`[data-${key}]`)) one.ariaCurrent = one.dataset[key] === value;
}

/** Gives the canvas as many pixels as it has on the screen, and a context that counts in the page's. */
export function fitted(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  [canvas.width, canvas.height] = [width, height].map((side) => Math.round(side * devicePixelRatio));
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return { context, width, height };
}

let toastTimer;

export function toast(message) {
  const box = find("#toast");
  box.textContent = sentence(message);
  box.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (box.hidden = true), 3000 + 40 * message.length);
}

/**
 * A dialog, which resolves to whether it was accepted. `accept` is the text of its main button.
 * If `attempt` throws, the dialog says why and stays open.
 */
export function ask(title, content, { accept, attempt } = {}) {
  const fault = element("p", { className: "fault", role: "alert", hidden: true });
  const main = accept && element("button", { className: "primary" }, accept);
  const cancel = button(accept ? "Cancel" : "Close", () => dialog.close());
  const buttons = element("div", { className: "group buttons" }, main, cancel);
  const form = element("form", {}, element("h1", {}, title), ...content, fault, buttons);
  const dialog = element("dialog", { ariaLabel: title }, form);
  form.onsubmit = async (event) => {
    event.preventDefault();
    main.disabled = true;
    try {
      await attempt?.();
      dialog.close("accepted");
    } catch (error) {
      Object.assign(fault, { textContent: sentence(error.message), hidden: false });
      main.disabled = false;
    }
  };
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "accepted");
    };
  });
}
