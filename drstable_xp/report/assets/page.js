// Makes the maps interactive. Users' text only ever goes into textContent.

const byId = (id) => document.getElementById(id);
const bytes = atob(byId("data").textContent);
const packed = new Uint8Array(bytes.length).map((_, at) => bytes.charCodeAt(at));
const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
const data = await new Response(unpacked).json();

const n = data.ids.length;
const k = data.neighbours.length / n;
const MOST_ZOOM = 2000;
const REACH = 14; // pixels from the pointer to a dot
const DENSITY = Math.max(devicePixelRatio, 2); // drawn large and shown small, which smooths the dots
const state = { colour: "group", pointed: -1, kept: -1, chosen: null, note: "" };

const pixel = (hex) =>
  new Uint32Array(Uint8Array.from([...hex.match(/\w\w/g).map((x) => parseInt(x, 16)), 255]).buffer)[0];
const [colours, shades] = [data.colours, data.shades].map((list) => list.map(pixel));
const [FADED, BLACK] = ["#e4e4e4", "#000000"].map(pixel);
const everyone = Uint32Array.from(data.ids.keys());
// Golden-ratio steps mix the rows, so that no group is drawn over another.
const mixed = everyone.slice().sort((a, b) => ((a * 0.6180339887) % 1) - ((b * 0.6180339887) % 1));
const clamp = (x, low, high) => Math.min(Math.max(x, low), high);

class MapView {
  constructor(map, number) {
    this.map = map;
    this.box = byId(`map-${number}`).querySelector(".map");
    [this.dots, this.marks] = this.box.querySelectorAll("canvas");
    [this.x, this.y] = [map.x, map.y].map((list) => Float32Array.from(list, (v) => v / data.grid));
    this.misplaced = new Set(map.misplaced);
    this.orders = { group: mixed };
    this.look(1, 0.5, 0.5);
    this.listen();
    new ResizeObserver(() => this.repaint()).observe(this.box);
  }

  look(zoom, x, y) {
    this.zoom = clamp(zoom, 1, MOST_ZOOM);
    const side = 1 / this.zoom;
    [this.left, this.top] = [x, y].map((v) => clamp(v - side / 2, 0, 1 - side));
    for (const name of ["zoom", "left", "top"]) this.box.style.setProperty(`--${name}`, this[name]);
    this.box.classList.toggle("zoomed", this.zoom > 1);
    this.repaint();
  }

  // (u, v), in shares of the visible square, stays where it is.
  zoomAt(factor, u, v) {
    const zoom = clamp(this.zoom * factor, 1, MOST_ZOOM);
    const [x, y] = [this.left + u / this.zoom, this.top + v / this.zoom];
    this.look(zoom, x + (0.5 - u) / zoom, y + (0.5 - v) / zoom);
  }

  frame(rows) {
    const [[x0, x1], [y0, y1]] = [this.x, this.y].map((all) => {
      const sorted = Float32Array.from(rows, (row) => all[row]).sort();
      return [sorted[0], sorted.at(-1)];
    });
    this.look(Math.min(0.8 / Math.max(x1 - x0, y1 - y0), 8), (x0 + x1) / 2, (y0 + y1) / 2);
  }

  repaint() {
    this.waiting ||= requestAnimationFrame(() => {
      this.waiting = 0;
      this.paintDots();
      this.paintMarks();
    });
  }

  colourOf(row) {
    if (state.colour === "group") return colours[this.map.group[row] % colours.length];
    const loss = (1 - this.map[state.colour][row] / 1000) / (1 - data.lowest[state.colour]);
    return shades[Math.round(Math.min(loss, 1) * (shades.length - 1))];
  }

  // Straight into pixels: 100,000 arcs would take a large part of a second.
  paintDots() {
    const side = Math.round(this.box.clientWidth * DENSITY);
    if (!side) return;
    this.dots.width = this.dots.height = this.marks.width = this.marks.height = side;
    const image = new ImageData(side, side);
    const pixels = new Uint32Array(image.data.buffer);
    const scale = side * this.zoom;
    const stamp = (rows, radius, colourOf) => {
      const edge = Math.floor(radius);
      const steps = [];
      for (let dy = -edge; dy <= edge; dy++)
        for (let dx = -edge; dx <= edge; dx++)
          if (Math.hypot(dx, dy) <= radius) steps.push(dy * side + dx);
      for (const row of rows) {
        const x = Math.floor((this.x[row] - this.left) * scale);
        const y = Math.floor((this.y[row] - this.top) * scale);
        if (Math.min(x, y) < edge || Math.max(x, y) >= side - edge) continue;
        const colour = colourOf(row);
        for (const step of steps) pixels[y * side + x + step] = colour;
      }
    };
    const radius = Math.max(side * Math.min(data.radius * Math.sqrt(this.zoom), 0.01), 0.9);
    const scores = this.map[state.colour]; // the worst are drawn last
    const order = (this.orders[state.colour] ??= everyone.slice().sort((a, b) => scores[b] - scores[a]));
    const own = (row) => this.colourOf(row);
    if (state.chosen) {
      stamp(order, radius, () => FADED);
      stamp(order.filter((row) => state.chosen[row]), Math.max(radius, 1.5), own);
    } else {
      stamp(order, radius, own);
    }
    const ringed = this.map.ringed.filter((row) => !state.chosen || state.chosen[row]);
    const inner = Math.max(radius, 2 * DENSITY);
    stamp(ringed, inner + 1.5 * DENSITY, () => BLACK);
    stamp(ringed, inner, own);
    this.dots.getContext("2d").putImageData(image, 0, 0);
  }

  paintMarks() {
    const pen = this.marks.getContext("2d");
    const [side, row] = [this.marks.width, current()];
    pen.clearRect(0, 0, side, side);
    if (row < 0) return;
    const at = (i) => [(this.x[i] - this.left) * this.zoom * side, (this.y[i] - this.top) * this.zoom * side];
    const disc = (i, radius, fill) => {
      pen.beginPath();
      pen.arc(...at(i), radius * DENSITY, 0, 2 * Math.PI);
      pen.fillStyle = fill;
      pen.fill();
      pen.stroke();
    };
    pen.fillStyle = "#fff7";
    pen.fillRect(0, 0, side, side);
    pen.lineWidth = DENSITY;
    pen.beginPath();
    for (const other of neighbours(row)) {
      pen.moveTo(...at(row));
      pen.lineTo(...at(other));
    }
    pen.stroke();
    for (const other of neighbours(row)) disc(other, 4, "#ffe600");
    disc(row, 6, "#e0001b");
  }

  where(event) {
    const edges = this.marks.getBoundingClientRect();
    return [(event.clientX - edges.left) / edges.width, (event.clientY - edges.top) / edges.height];
  }

  nearest(event) {
    const [u, v] = this.where(event);
    const [x, y] = [this.left + u / this.zoom, this.top + v / this.zoom];
    let [best, least] = [-1, (REACH / this.box.clientWidth / this.zoom) ** 2];
    for (let row = 0; row < n; row++) {
      const square = (this.x[row] - x) ** 2 + (this.y[row] - y) ** 2;
      if (square < least) [best, least] = [row, square];
    }
    return best;
  }

  listen() {
    let grip = null;
    const on = (type, act) => this.marks.addEventListener(type, act, { passive: false });
    on("pointerdown", (event) => {
      grip = { from: this.where(event), left: this.left, top: this.top, moved: false };
      this.marks.setPointerCapture(event.pointerId);
    });
    on("pointermove", (event) => {
      if (!grip) return point({ pointed: this.nearest(event) }, this);
      const [du, dv] = this.where(event).map((v, axis) => v - grip.from[axis]);
      grip.moved ||= Math.hypot(du, dv) > 0.01;
      if (grip.moved)
        this.look(this.zoom, grip.left + (0.5 - du) / this.zoom, grip.top + (0.5 - dv) / this.zoom);
    });
    on("pointerup", (event) => {
      if (grip && !grip.moved) point({ kept: this.nearest(event) }, this);
      grip = null;
    });
    on("pointercancel", () => (grip = null));
    on("pointerleave", () => point({ pointed: -1 }, this));
    on("wheel", (event) => {
      if (this.zoom === 1 && event.deltaY >= 0) return; // the page scrolls on
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      this.zoomAt(2 ** (-pixels / 250), ...this.where(event));
    });
    for (const button of this.box.querySelectorAll("button"))
      button.addEventListener("click", () => this.zoomAt(Number(button.dataset.zoom), 0.5, 0.5));
  }

  describe(row) {
    const { map } = this;
    const score = (name) => `${name} ${(map[name][row] / 1000).toFixed(3)}`;
    const flag = this.misplaced.has(row) ? ", misplaced" : "";
    const scores = `${score("trustworthiness")}, ${score("continuity")}${flag}`;
    return `${data.ids[row]} (${map.labels[map.group[row]]}). In ${map.name}: ${scores}.`;
  }
}

const current = () => (state.pointed >= 0 ? state.pointed : state.kept);
const neighbours = (row) => data.neighbours.slice(row * k, (row + 1) * k);

function point(change, view = views[0]) {
  Object.assign(state, change);
  byId("status").textContent = current() < 0 ? state.note : view.describe(current());
  for (const each of views) each.paintMarks();
}

// Fade all but `rows` in every map; null for none.
function choose(rows, note, kept = -1) {
  const chosen = rows && new Uint8Array(n);
  for (const row of rows ?? []) chosen[row] = 1;
  point({ chosen, note, kept, pointed: -1 });
  for (const view of views) view.look(1, 0.5, 0.5);
}

function search(text) {
  if (!text) return choose(null, "");
  const [exact, wanted] = [data.ids.indexOf(text), text.trim().toLowerCase()];
  const rows = exact < 0 ? everyone.filter((row) => data.ids[row].toLowerCase().includes(wanted)) : [exact];
  if (rows.length === 1) choose(null, "", rows[0]);
  else choose(rows.length ? rows : null, `${rows.length.toLocaleString("en")} ids contain “${text}”.`);
}

function recolour() {
  state.colour = byId("colour").value;
  const scored = state.colour !== "group";
  document.body.classList.toggle("scored", scored);
  byId("scale").hidden = !scored;
  byId("scale").firstChild.textContent = scored ? `${state.colour} ${data.lowest[state.colour]}` : "";
  for (const view of views) view.repaint();
}

const views = data.maps.map((map, number) => new MapView(map, number));
byId("colour").addEventListener("change", recolour);
byId("search").addEventListener("input", (event) => search(event.target.value));
byId("reset").addEventListener("click", () => search((byId("search").value = "")));
for (const link of document.querySelectorAll("a.finding"))
  link.addEventListener("click", () => {
    const view = views[link.dataset.map];
    let row = 0; // a finding's rows are stored as steps
    const rows = view.map.findings[link.dataset.finding].map((step) => (row += step));
    choose(rows, `${view.map.name}: ${link.title || link.textContent}`);
    view.frame(rows);
  });
document.body.classList.add("ready");
recolour();
