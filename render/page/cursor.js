// The cursor that moves over a heatmap's tiles, and the tip beside it.

/** @param {Reading} reading */
function readingLines(reading) {
  const { gbps, slowest, latency, p99, step } = reading;
  return [
    `${data.words.phases[steps[step].phase]}, step ${step}: ${rateText(gbps)}, ${statusText(reading)}`,
    slowest >= 0 ? `slowest slice ${rateText(slowest)}` : "",
    latency >= 0
      ? `latency ${latencyText(latency)}${p99 >= 0 ? `, p99 ${latencyText(p99)}` : ""}`
      : "",
  ];
}

/** @param {Port} port @param {number[]} sides */
function flagLine(port, sides) {
  const flag = Math.max(...sides.map((side) => port.flags[side]));
  const rates = `sends ${rateText(port.tx)}, receives ${rateText(port.rx)}`;
  return flag ? `${data.nodes[port.node].name} (${FLAG_NAMES[flag]}) ${rates}` : "";
}

/** @param {Place} place */
function tipLines(place) {
  const { map, rail, row, column } = place;
  const tile = tileAt(place);
  if (tile === Mark.PADDING) return [];
  const value =
    tile < Mark.LIMIT
      ? data.marks[tile].name
      : `${numberText(briefValue(tile) * map.scale.factor)} ${map.scale.unit}`;
  if (map.byPort) {
    const port = portAt(place);
    const title = [data.nodes[port.node].name, `rail ${rail}`, map.sides[column % 2]];
    return [title.filter(Boolean).join(", "), `${map.title}: ${value}`, flagLine(port, [0, 1])];
  }
  const [senders, receivers] = [nodesOf(map, row), nodesOf(map, column)];
  /** @param {number[]} nodes */
  const range = (nodes) =>
    [...new Set([nodes[0], nodes[nodes.length - 1]])].map((at) => data.nodes[at].name).join(" … ");
  const readings = map.span > 1 ? [] : portOf(row, rail).readings;
  return [
    `${range(senders)} → ${range(receivers)}, rail ${rail}`,
    `${map.title}${map.span > 1 ? ", merged" : ""}: ${value}`,
    ...readings
      .filter((reading) => reading.src === row && reading.dst === column)
      .slice(-3)
      .flatMap(readingLines),
    ...senders.map((node) => flagLine(portOf(node, rail), [SENDING])),
    ...receivers.map((node) => flagLine(portOf(node, rail), [RECEIVING])),
  ];
}

/** @param {string[]} lines @param {DOMRect} beside */
function showTip(lines, beside) {
  const tip = byId("tip");
  tip.replaceChildren(...[...new Set(lines)].filter(Boolean).map((line) => element("p", "", line)));
  tip.hidden = lines.length === 0;
  tip.style.left = "0";
  const { clientWidth, clientHeight } = document.documentElement;
  const below = beside.bottom + 12 + tip.offsetHeight < clientHeight;
  const left = Math.min(beside.right + 12, clientWidth - tip.offsetWidth - 4);
  tip.style.top = `${below ? beside.bottom + 12 : Math.max(0, beside.top - 12 - tip.offsetHeight)}px`;
  tip.style.left = `${Math.max(0, left)}px`;
}

/** Lets a pointer or the keyboard move over the tiles. @param {HTMLElement} canvas @param {Place} place */
function addCursor(canvas, place) {
  const { rows, columns } = place.map;
  const cursor = element("div", "cursor");
  /** @param {number} row @param {number} column */
  const move = (row, column) => {
    place.row = Math.min(Math.max(Math.floor(row), 0), rows - 1);
    place.column = Math.min(Math.max(Math.floor(column), 0), columns - 1);
    cursor.style.top = `${(100 * place.row) / rows}%`;
    cursor.style.left = `${(100 * place.column) / columns}%`;
    cursor.style.height = `${100 / rows}%`;
    cursor.style.width = `${100 / columns}%`;
    canvas.after(cursor);
    showTip(tipLines(place), cursor.getBoundingClientRect());
  };
  /** @param {MouseEvent} event */
  const follow = (event) => {
    const { top, left, height, width } = canvas.getBoundingClientRect();
    move(((event.clientY - top) / height) * rows, ((event.clientX - left) / width) * columns);
  };
  const leave = () => {
    cursor.remove();
    byId("tip").hidden = true;
  };
  const open = () => {
    if (tileAt(place) === Mark.PADDING) return;
    goTo(nodeAddress(portAt(place).node, place.rail));
    leave();
  };
  canvas.addEventListener("mousemove", follow);
  canvas.addEventListener("click", (event) => {
    follow(event);
    open();
  });
  canvas.addEventListener("mouseleave", leave);
  canvas.addEventListener("blur", leave);
  canvas.addEventListener("keydown", (event) => {
    const arrow = ["ArrowUp", "ArrowDown", "ArrowLeft", "ArrowRight"].indexOf(event.key);
    const distance = (arrow % 2 ? 1 : -1) * (event.shiftKey ? 8 : 1);
    if (event.key === "Enter") open();
    else if (event.key === "Escape") leave();
    else if (arrow < 0) return;
    else if (arrow < 2) move(place.row + distance, place.column);
    else move(place.row, place.column + distance);
    event.preventDefault();
  });
}
