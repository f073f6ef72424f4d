// Unpacks the data, and holds what is chosen. Users' text only ever becomes text nodes.

const byId = (id) => document.getElementById(id);
const bytes = atob(byId("data").textContent);
const packed = new Uint8Array(bytes.length).map((_, at) => bytes.charCodeAt(at));
const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
const data = await new Response(unpacked).json();

const n = data.ids.length;
const k = data.neighbours.length / n;
const everyone = Uint32Array.from(data.ids.keys());
const neighbours = (row) => data.neighbours.slice(row * k, (row + 1) * k).filter((x) => x >= 0);
const clamp = (x, low, high) => Math.min(Math.max(x, low), high);

const state = {
  colour: "group", // or a measure
  choice: {}, // a `map`, with a `finding`, some `groups`, a `query` or a `row`
  sides: null, // for each row, its side of the choice from 1, or 0 if it is faded
  bySide: false, // whether colours tell those sides apart
  kept: -1, // the row that was clicked or found
  pointed: -1, // the row under the pointer
};

// A finding's rows are stored as steps.
function findingSides(map, number) {
  return map.findings[number].map((steps) => {
    let row = 0;
    return steps.map((step) => (row += step));
  });
}

// The rows whose id is the query; else the same but for case, spaces and accents; else holds it.
const plain = (text) =>
  text
    .normalize("NFKD")
    .replace(/\p{Diacritic}/gu, "")
    .trim()
    .toLowerCase();
let plainIds;
function matches(query) {
  plainIds ??= data.ids.map(plain);
  const whole = [...query.trim()].slice(0, data.longestId).join("");
  const wanted = plain(whole);
  const rules = [
    (row) => data.ids[row] === whole,
    (row) => plainIds[row] === wanted,
    (row) => plainIds[row].includes(wanted),
  ];
  return everyone.filter(rules.find((rule) => everyone.some(rule)) ?? rules[0]);
}
