// Turns the mouse, the wheel and fingers into a view's moves. Places are in pixels of the window.

const SLIP = 5; // a pointer that moves no further has clicked

function listen(view) {
  const held = new Map();
  let travel = 0;
  const on = (type, act) => view.dots.addEventListener(type, act, { passive: false });
  const place = (event) => [event.clientX, event.clientY];
  const grip = () => {
    const [first, second = first] = held.values();
    const centre = [(first[0] + second[0]) / 2, (first[1] + second[1]) / 2];
    return { centre, span: Math.hypot(first[0] - second[0], first[1] - second[1]) || 1 };
  };
  on("pointerdown", (event) => {
    travel = held.size ? Infinity : 0;
    held.set(event.pointerId, place(event));
    view.dots.setPointerCapture(event.pointerId);
  });
  on("pointermove", (event) => {
    if (!held.has(event.pointerId)) return pointAt(view.nearest(place(event)), view);
    const before = grip();
    held.set(event.pointerId, place(event));
    const after = grip();
    travel += Math.hypot(after.centre[0] - before.centre[0], after.centre[1] - before.centre[1]);
    view.move(after.span / before.span, before.centre, after.centre);
  });
  on("pointerup", (event) => {
    if (!held.delete(event.pointerId) || travel > SLIP) return;
    const row = view.nearest(place(event));
    choose({ map: data.maps.indexOf(view.map), row: row < 0 ? undefined : row }, { moving: false });
  });
  on("pointercancel", (event) => held.delete(event.pointerId));
  on("pointerleave", () => pointAt(-1, view));
  on("wheel", (event) => {
    // A touchpad's pinch comes with Ctrl. Any other wheel scrolls the page, if that can be seen.
    if (!(event.ctrlKey || event.metaKey || byId("maps").matches(":popover-open"))) return;
    event.preventDefault();
    const pixels = clamp(event.deltaY * (event.deltaMode ? 30 : 1), -50, 50);
    view.move(2 ** (-pixels / 100), place(event), place(event));
  });
  for (const button of view.box.querySelectorAll("button"))
    button.addEventListener("click", () => view.look(view.zoom * button.dataset.zoom, view.centre));
}
