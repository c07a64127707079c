// Two recordings' segments, paired by their steps.

// The table has the square of this many cells.
export const MOST_SEGMENTS = 3000;

/** The longest common sequence of steps is paired. Any other segment has null for a partner. */
export function align(first, second) {
  const width = second.length + 1,
    common = new Uint16Array((first.length + 1) * width);
  const isSame = (i, j) => first[i].step === second[j].step;
  for (let i = first.length - 1; i >= 0; i -= 1) {
    for (let j = second.length - 1; j >= 0; j -= 1) {
      const at = i * width + j;
      common[at] = isSame(i, j) ? common[at + width + 1] + 1 : Math.max(common[at + width], common[at + 1]);
    }
  }
  const pairs = [];
  for (let [i, j] = [0, 0]; i < first.length || j < second.length;) {
    if (i === first.length) pairs.push([null, second[j++]]);
    else if (j < second.length && isSame(i, j)) pairs.push([first[i++], second[j++]]);
    else if (j === second.length || common[(i + 1) * width + j] >= common[i * width + j + 1])
      pairs.push([first[i++], null]);
    else pairs.push([null, second[j++]]);
  }
  return pairs;
}
