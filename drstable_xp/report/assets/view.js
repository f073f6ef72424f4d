// One map, and the part of it that is in view. The style places its plane, and the canvases follow.

const MOST_ZOOM = 2000;
const REACH = 14; // pixels from the pointer to a dot

class MapView {
  constructor(map, box) {
    this.map = map;
    this.box = box;
    this.plane = box.querySelector(".plane");
    [this.dots, this.points] = box.querySelectorAll("canvas");
    [this.x, this.y] = map.places.map((list) => Float32Array.from(list, (v) => v / data.grid));
    this.colourings = {};
    this.frame([]);
    listen(this);
    new ResizeObserver(() => this.repaint()).observe(box);
  }

  // The plane within the box, in pixels.
  placing() {
    const plane = this.plane.getBoundingClientRect();
    const box = this.box.getBoundingClientRect();
    return { left: plane.left - box.left, top: plane.top - box.top, side: plane.width };
  }

  // From pixels of the window to shares of the plane.
  onPlane([x, y]) {
    const { left, top, width } = this.plane.getBoundingClientRect();
    return [(x - left) / width, (y - top) / width];
  }

  look(zoom, centre) {
    this.zoom = clamp(zoom, 1, MOST_ZOOM);
    const room = 0.5 - 0.5 / this.zoom ** 2;
    this.centre = centre.map((v) => clamp(v, 0.5 - room, 0.5 + room));
    this.box.style.setProperty("--zoom", this.zoom);
    this.box.style.setProperty("--across", this.centre[0]);
    this.box.style.setProperty("--along", this.centre[1]);
    this.box.classList.toggle("zoomed", this.zoom > 1);
    this.repaint();
  }

  // Zoom, so that what was at one place of the window comes to another.
  move(factor, from, to) {
    const zoom = clamp(this.zoom * factor, 1, MOST_ZOOM);
    const [held, target] = [this.onPlane(from), this.onPlane(to)];
    const offsets = target.map((v, axis) => ((v - this.centre[axis]) * this.zoom) / zoom);
    this.look(
      zoom,
      held.map((v, axis) => v - offsets[axis]),
    );
  }

  // Let `rows` fill a share of the view, short of the most zoom; for none, show the whole map.
  frame(rows, share = 0.6, most = 8) {
    if (!rows.length) return this.look(1, [0.5, 0.5]);
    const [[x0, x1], [y0, y1]] = [this.x, this.y].map((all) => {
      const sorted = Float32Array.from(rows, (row) => all[row]).sort();
      return [sorted[0], sorted.at(-1)];
    });
    const [width, height] = ["--width", "--height"].map((x) => this.box.style.getPropertyValue(x));
    const zoom = share / Math.max((x1 - x0) / width, (y1 - y0) / height);
    this.look(Math.min(zoom, most), [(x0 + x1) / 2, (y0 + y1) / 2]);
  }

  repaint() {
    this.waiting ||= requestAnimationFrame(() => {
      this.waiting = 0;
      if (!this.dots.clientWidth || !this.dots.clientHeight) return;
      this.dots.width = this.points.width = Math.round(this.box.clientWidth * DENSITY);
      this.dots.height = this.points.height = Math.round(this.box.clientHeight * DENSITY);
      paintDots(this);
      paintPoints(this);
    });
  }

  // The row nearest a place of the window, or -1.
  nearest(place) {
    const [x, y] = this.onPlane(place);
    let best = -1;
    let least = (REACH / this.placing().side) ** 2;
    for (let row = 0; row < n; row++) {
      const square = (this.x[row] - x) ** 2 + (this.y[row] - y) ** 2;
      if (square < least) [best, least] = [row, square];
    }
    return best;
  }
}
