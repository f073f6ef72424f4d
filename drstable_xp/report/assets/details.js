// The panel that describes a point, or lists the ids that a search found.

const MOST_MATCHES = 30;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function idButtons(rows) {
  const buttons = Array.from(rows, (row) => {
    const button = element("button", data.ids[row]);
    button.addEventListener("click", () => choose({ map: state.choice.map, row }));
    return button;
  });
  return element("div", ...buttons);
}

function heading(text) {
  const close = element("button", "×");
  close.ariaLabel = "Close";
  close.addEventListener("click", reset);
  return element("header", element("h4", text), close);
}

function describePoint(row, shown) {
  const line = (tag, texts) => element("tr", ...texts.map((text) => element(tag, text)));
  const lines = data.maps.map((map) => {
    const scores = [map.trustworthiness, map.continuity].map((all) => (all[row] / 1000).toFixed(3));
    return line("td", [map.name + (map.misplaced.includes(row) ? " (misplaced)" : ""), ...scores]);
  });
  const drawn = neighbours(row);
  const missing = drawn.length < k ? `, less ${k - drawn.length} that are not drawn` : "";
  return [
    heading(data.ids[row]),
    element("p", shown.labels[shown.group[row]]),
    element("table", line("th", [`At k = ${k}`, "Trustworthiness", "Continuity"]), ...lines),
    element("p", `Its ${k} nearest in the data${missing}, in yellow on the map:`),
    idButtons(drawn),
  ];
}

function describeMatches(rows, query) {
  const count = rows.length
    ? `${rows.length.toLocaleString("en")} ids contain`
    : "No id that is drawn contains";
  const more = rows.length > MOST_MATCHES ? [element("p", `The first ${MOST_MATCHES}:`)] : [];
  return [heading(`${count} “${query.trim()}”`), ...more, idButtons(rows.slice(0, MOST_MATCHES))];
}
