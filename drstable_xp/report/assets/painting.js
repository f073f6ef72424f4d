// Paints a map's two canvases: the dots, and above everything one point with its neighbours.

const DENSITY = Math.max(devicePixelRatio, 2); // drawn large and shown small, which smooths the dots
// From best to worst. What does not matter is partly clear, and so faint in either theme.
const RAMP = ["#8c9bb050", "#9db8ceb0", "#f2c14eff", "#f2762eff", "#d1175bff"];
const channels = (hex) =>
  `${hex}ff`
    .match(/\w\w/g)
    .slice(0, 4)
    .map((x) => parseInt(x, 16));
const pixel = (rgba) => new Uint32Array(Uint8Array.from(rgba).buffer)[0];
const FADED = pixel(channels("#8c9bb03a"));
const SIDES = ["#2b8cde", "#f2762e"].map((hex) => pixel(channels(hex)));
const SHADES = Array.from({ length: 64 }, (_, level) => {
  const at = (level / 63) * (RAMP.length - 1);
  const [from, to] = [RAMP[Math.floor(at)], RAMP[Math.ceil(at)]].map(channels);
  return pixel(from.map((x, channel) => x + (to[channel] - x) * (at % 1)));
});
// Golden-ratio steps mix the rows, so that no group is drawn over another.
const mixed = everyone.slice().sort((a, b) => ((a * 0.6180339887) % 1) - ((b * 0.6180339887) % 1));

// The scale goes by the root of the loss, so that it reaches the worst point and still parts the rest.
const worstLoss = (measure) =>
  1000 - data.maps.reduce((low, map) => map[measure].reduce((a, b) => Math.min(a, b), low), 990);
const scoreAt = (share, measure) => 1 - (share ** 2 * worstLoss(measure)) / 1000;

// The order in which to draw the rows, and each one's pixel.
function colouring(map, colour) {
  if (colour === "group") {
    const colours = map.colours.map((hex) => pixel(channels(hex)));
    return [mixed, (row) => colours[map.group[row]]];
  }
  const scores = map[colour];
  const worst = worstLoss(colour);
  const shade = (row) => SHADES[Math.round(Math.sqrt((1000 - scores[row]) / worst) * 63)];
  return [everyone.slice().sort((a, b) => scores[b] - scores[a]), shade];
}

// Straight into pixels: 100,000 arcs would take a large part of a second.
function paintDots(view) {
  const { width, height } = view.dots;
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const { left, top, side } = view.placing();
  const stamp = (rows, radius, colourOf) => {
    const edge = Math.floor(radius);
    const steps = [];
    for (let dy = -edge; dy <= edge; dy++)
      for (let dx = -edge; dx <= edge; dx++)
        if (Math.hypot(dx, dy) <= radius) steps.push(dy * width + dx);
    for (const row of rows) {
      const x = Math.floor((left + view.x[row] * side) * DENSITY);
      const y = Math.floor((top + view.y[row] * side) * DENSITY);
      if (Math.min(x, y) < edge || x >= width - edge || y >= height - edge) continue;
      const colour = colourOf(row);
      for (const step of steps) pixels[y * width + x + step] = colour;
    }
  };
  const radius = clamp((data.radius * side) / Math.sqrt(view.zoom), 0.6, 4.5) * DENSITY;
  const [order, own] = (view.colourings[state.colour] ??= colouring(view.map, state.colour));
  const { sides, bySide } = state;
  if (sides) {
    const ofSide = (row) => SIDES[Math.min(sides[row], SIDES.length) - 1];
    const colourOf = bySide && state.colour === "group" ? ofSide : own;
    stamp(order, radius, () => FADED);
    const chosen = order.filter((row) => sides[row]);
    const least = clamp(25 / Math.sqrt(chosen.length), 1, 3.5) * DENSITY; // a few must stand out
    stamp(chosen, Math.max(radius, least), colourOf);
  } else {
    stamp(order, radius, own);
  }
  view.dots.getContext("2d").putImageData(image, 0, 0);
}

function paintPoints(view) {
  const pen = view.points.getContext("2d");
  const { left, top, side } = view.placing();
  const at = (row) => [left + view.x[row] * side, top + view.y[row] * side];
  const disc = (row, radius, fill) => {
    pen.beginPath();
    pen.arc(...at(row), radius, 0, 2 * Math.PI);
    pen.fillStyle = fill;
    pen.fill();
    pen.stroke();
  };
  pen.reset();
  pen.scale(DENSITY, DENSITY);
  pen.strokeStyle = getComputedStyle(view.box).color;
  for (const row of [state.pointed, state.kept].filter((x) => x >= 0)) {
    pen.beginPath();
    for (const other of neighbours(row)) {
      pen.moveTo(...at(row));
      pen.lineTo(...at(other));
    }
    pen.stroke();
    for (const other of neighbours(row)) disc(other, 4, "#ffe600");
    disc(row, 7, "#e0001b");
  }
}
