// Shows what is chosen in every map, and wires the controls. Back undoes a choice.

const articles = data.maps.map((_, number) => byId(`map-${number}`));
const views = data.maps.flatMap((map, number) =>
  map.places ? [new MapView(map, articles[number].querySelector(".map"))] : [],
);
const isSideBySide = () => byId("tabs").querySelector(":checked")?.value === "all";

function pointAt(row, { map, box }) {
  state.pointed = row;
  box.querySelector("output").value =
    row < 0 ? "" : `${data.ids[row]} · ${map.labels[map.group[row]]}`;
  for (const view of views) paintPoints(view);
}

// The lists of rows that a choice singles out.
function chosenSides({ finding, groups, query, row }, map) {
  if (finding !== undefined) return findingSides(map, finding);
  if (groups?.length) return [everyone.filter((x) => groups.includes(map.group[x]))];
  if (query?.trim()) return [matches(query)];
  return row === undefined ? [] : [[row]];
}

function show(choice, { moving = true } = {}) {
  const map = data.maps[choice.map];
  const sides = chosenSides(choice, map);
  const rows = sides.flatMap((side) => [...side]);
  const isSearch = sides.length > 0 && (choice.query ?? choice.row) !== undefined;
  const kept = isSearch && rows.length === 1 ? rows[0] : -1;
  Object.assign(state, { choice, kept, pointed: -1, bySide: sides.length > 1, sides: null });
  if (rows.length && kept < 0) {
    state.sides = new Uint8Array(n);
    sides.forEach((side, number) =>
      side.forEach((row) => (state.sides[row] = Math.min(1 + number, 2))),
    );
  }
  for (const view of views) {
    if (moving && kept < 0) view.frame(rows);
    if (moving && kept >= 0) view.frame([kept, ...neighbours(kept)], 0.35, 200);
    view.repaint();
  }
  const details = byId("details");
  details.hidden = !isSearch;
  if (isSearch)
    details.replaceChildren(
      ...(kept < 0 ? describeMatches(rows, choice.query) : describePoint(kept, map)),
    );
  markChoice(choice, rows.length > 0);
}

function markChoice(choice, hasRows) {
  byId("stage").classList.toggle("chosen", hasRows);
  byId("stage").classList.toggle("kept", state.kept >= 0);
  if (byId("search").value !== choice.query) byId("search").value = choice.query ?? "";
  if (!isSideBySide()) byId("tabs").querySelectorAll("input")[choice.map].checked = true;
  articles.forEach((article, number) => {
    const isCurrent = number === choice.map;
    article.classList.toggle("current", isCurrent);
    for (const part of article.querySelectorAll("[data-finding], [data-group]")) {
      const { finding, group } = part.dataset;
      const isGroup =
        (isCurrent || article.matches(".labelled")) && choice.groups?.includes(+group);
      const isChosen = Boolean(isGroup || (isCurrent && +finding === choice.finding));
      part.classList.toggle("chosen", isChosen);
      if (part.matches("button")) part.ariaPressed = isChosen;
    }
  });
}

// All choices share one entry of the history, so that Back gives the whole map.
function choose(choice, options) {
  if (!history.state?.isChosen) {
    history.replaceState({ map: state.choice.map }, "");
    history.pushState(null, "");
  }
  history.replaceState({ ...choice, isChosen: true }, "");
  show(choice, options);
  const figure = articles[choice.map].querySelector("figure");
  if (!options && !isSideBySide()) figure.scrollIntoView({ block: "nearest" });
}

function reset() {
  choose({ map: state.choice.map });
}

function recolour() {
  state.colour = byId("colour").value;
  byId("scale").hidden = state.colour === "group";
  for (const view of views) view.repaint();
  if (byId("scale").hidden) return;
  const [best, middle, worst] = [0, 0.5, 1].map((share) => scoreAt(share, state.colour).toFixed(2));
  const ticks = [`${worst} worst`, middle, `best ${best}`];
  byId("ticks").replaceChildren(...ticks.map((text) => element("span", text)));
  byId("measure").textContent = state.colour;
  byId("scale").style.setProperty("--ramp", RAMP.join());
}

articles.forEach((article, map) =>
  article.addEventListener("click", (event) => {
    const part = event.target.closest("[data-finding], [data-group]");
    if (!part) return;
    event.preventDefault();
    const { finding, group } = part.dataset;
    const wasChosen = part.matches(".chosen");
    if (finding) {
      choose({ map, finding: wasChosen ? undefined : +finding });
      const sentence = article.querySelector(`.verdict [data-finding="${finding}"]`);
      if (part !== sentence && !isSideBySide()) sentence.focus();
      return;
    }
    const others = (state.choice.groups ?? []).filter((x) => x !== +group);
    choose({ map, groups: wasChosen ? others : [...others, +group] }, { moving: false });
  }),
);
byId("tabs").addEventListener("change", (event) => {
  // A point, and labels, are the same in every map. Findings and islands are one map's own.
  const { query, row, groups } = state.choice;
  const shared = { query, row, groups: articles[0].matches(".labelled") ? groups : [] };
  if (!isSideBySide())
    choose({ map: +event.target.value, ...shared }, { moving: !shared.groups?.length });
});
byId("search").addEventListener("input", (event) =>
  choose({ map: state.choice.map, query: event.target.value }),
);
byId("colour").addEventListener("change", recolour);
byId("reset").addEventListener("click", reset);
addEventListener("popstate", (event) => event.state && show(event.state));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", recolour);
document.body.classList.add("ready");
history.replaceState(null, "");
show({ map: data.maps.findIndex((map) => map.places) });
recolour();
