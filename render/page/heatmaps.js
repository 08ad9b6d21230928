// The heatmaps, with their axes and key.

/** @typedef {{map: Heatmap, rail: number, row: number, column: number}} Place */

/** @param {Place} place */
function tileAt({ map, rail, row, column }) {
  return map.tiles[(rail * map.rows + row) * map.columns + column];
}

/** The nodes of a row, or of a column of pairs. @param {Heatmap} map @param {number} band */
function nodesOf(map, band) {
  const count = Math.min(map.span, data.nodes.length - band * map.span);
  return Array.from({ length: count }, (_, offset) => band * map.span + offset);
}

/**
 * The worst flagged port in a row or column, or else the first port.
 * @param {Heatmap} map @param {number} rail @param {number} band @param {number} side
 */
function worstPort(map, rail, band, side) {
  const all = nodesOf(map, band).map((node) => portOf(node, rail));
  return all.filter((port) => port.flags[side]).sort((a, b) => rankOf(a) - rankOf(b))[0] ?? all[0];
}

/** The port that a click on a tile is most likely about. @param {Place} place */
function portAt({ map, rail, row, column }) {
  if (map.byPort) return portOf(row * map.span + (column >> 1), rail);
  const sender = worstPort(map, rail, row, SENDING);
  const receiver = worstPort(map, rail, column, RECEIVING);
  return receiver.flags[RECEIVING] > sender.flags[SENDING] ? receiver : sender;
}

/**
 * @param {CanvasRenderingContext2D} pen @param {number} mark
 * @param {number} x @param {number} y @param {number} width @param {number} height
 */
function paintMark(pen, mark, x, y, width, height) {
  pen.fillStyle = cssColour(data.marks[mark].colour);
  pen.fillRect(x, y, width, height);
  const reach = Math.min(width, height, 60) / 4;
  if (reach < 2) return;
  const [midX, midY] = [x + width / 2, y + height / 2];
  pen.fillStyle = "#a3aab6";
  if (mark === Mark.UNMEASURED) pen.fillRect(midX - 1, midY - 1, 2, 2);
  if (mark !== Mark.FAILED && mark !== Mark.UNAVAILABLE) return;
  pen.beginPath();
  for (const slope of mark === Mark.FAILED ? [1, -1] : [-1]) {
    pen.moveTo(midX - reach, midY - slope * reach);
    pen.lineTo(midX + reach, midY + slope * reach);
  }
  pen.strokeStyle = mark === Mark.FAILED ? "#fff" : "#9a90ab";
  pen.lineWidth = 1 + reach / 5;
  pen.stroke();
}

/** @param {HTMLCanvasElement} canvas @param {Heatmap} map @param {number} rail */
function paintTiles(canvas, map, rail) {
  const width = Math.ceil((data.rails > 2 ? 640 : 1024) / map.columns);
  const height = Math.ceil(
    map.byPort && map.span === 1 ? width / 6 : (width * map.columns) / map.rows,
  );
  canvas.width = width * map.columns;
  canvas.height = height * map.rows;
  const pen = penOf(canvas);
  const gap = height >= 16 ? 2 : 0;
  const halves = map.byPort && !map.sides[SENDING] ? 2 : 1;
  pen.font = `${Math.min(width / 3.2, height / 2, canvas.width / 20)}px system-ui, sans-serif`;
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  for (let row = 0; row < map.rows; row++)
    for (let column = 0; column < map.columns; column += halves) {
      const tile = tileAt({ map, rail, row, column });
      const [x, y, wide] = [column * width, row * height, halves * width];
      const inner = map.byPort && map.span > 1 && halves === 1 && column % 2 === 0 ? 0 : gap;
      if (tile < Mark.LIMIT) {
        paintMark(pen, tile, x, y, wide - inner, height - gap);
        continue;
      }
      const colour = colourOn(map.scale, briefValue(tile));
      pen.fillStyle = cssColour(colour);
      pen.fillRect(x, y, wide - inner, height - gap);
      if (wide < 64) continue;
      pen.fillStyle = inkOn(colour);
      pen.fillText(numberText(briefValue(tile) * map.scale.factor), x + wide / 2, y + height / 2);
    }
  for (let node = 0; map.byPort && node < data.nodes.length; node++) {
    const flag = flagOf(portOf(node, rail));
    if (flag === Flag.NONE) continue;
    pen.strokeStyle = flag === Flag.STRAGGLER ? "#c5221a" : "#9a5b00";
    pen.lineWidth = 2 * flag;
    const [x, y] = [(node % map.span) * 2 * width, Math.floor(node / map.span) * height];
    pen.strokeRect(x, y, 2 * width, height);
  }
}

/**
 * Every flagged band gets a pointer. Names go to the worst first, then wherever they fit.
 * @param {Heatmap} map @param {number} rail @param {number} side @param {number} slots
 */
function axisOf(map, rail, side, slots) {
  const axis = element("div", side === SENDING ? "axis rows" : "axis columns");
  /** @param {HTMLElement} item @param {number} band */
  const place = (item, band) => {
    item.style[side === SENDING ? "top" : "left"] = `${(100 * (band + 0.5)) / map.rows}%`;
    axis.append(item);
  };
  const room = map.byPort && map.span === 1 ? 1 : map.rows / slots;
  const stride = room <= 1 ? 1 : 2 ** Math.ceil(Math.log2(1.5 * room));
  const bands = Array.from({ length: map.rows }, (_, band) => {
    const port = map.byPort ? portOf(band * map.span, rail) : worstPort(map, rail, band, side);
    const flag = !map.byPort ? port.flags[side] : map.span === 1 ? flagOf(port) : Flag.NONE;
    return { band, node: port.node, flag, rank: flag ? rankOf(port) : 0 };
  });
  /** @type {number[]} */
  const named = [];
  for (const { band, node, flag } of bands.sort((a, b) => a.rank - b.rank)) {
    if (flag) place(element("i", `flag${flag}`, ["▷▶", "△▲"][side][flag - 1]), band);
    if ((!flag && band % stride) || named.some((other) => Math.abs(other - band) < room)) continue;
    named.push(band);
    const link = nodeLink(node, rail, data.nodes[node].label);
    link.classList.add(`flag${flag}`);
    link.title = data.nodes[node].name;
    link.tabIndex = -1;
    place(link, band);
  }
  return axis;
}

/** @param {Heatmap} map */
function portColumnsOf(map) {
  const axis = element("div", "axis columns level");
  const offsets = nodesOf(map, 0).filter((offset) => offset % Math.ceil(map.span / 4) === 0);
  const labels =
    map.span === 1
      ? map.sides.map((text, side) => ({ text, at: (side + 0.5) / 2 }))
      : offsets.map((offset) => ({ text: `+${offset}`, at: (offset + 0.5) / map.span }));
  for (const { text, at } of labels) {
    const label = element("span", "", text);
    label.style.left = `${100 * at}%`;
    axis.append(label);
  }
  return axis;
}

/** @param {Heatmap} map @param {number} rail @param {number} slots */
function panelOf(map, rail, slots) {
  const canvas = element("canvas");
  canvas.tabIndex = 0;
  canvas.setAttribute("role", "application");
  canvas.setAttribute("aria-label", `${map.title}, rail ${rail}. Arrow keys move, Enter opens.`);
  paintTiles(canvas, map, rail);
  addCursor(canvas, { map, rail, row: 0, column: 0 });
  const size = map.rows * map.columns;
  const tiles = map.tiles.slice(rail * size, (rail + 1) * size);
  const plot = element("div", "plot", canvas);
  if (tiles.every((tile) => tile < Mark.LIMIT && tile !== Mark.FAILED)) {
    plot.append(element("p", "absence", map.absence));
    canvas.tabIndex = -1;
  }
  const columns = map.byPort ? portColumnsOf(map) : axisOf(map, rail, RECEIVING, slots);
  const caption = element("figcaption", "", `Rail ${rail}`);
  return element("figure", "panel", caption, axisOf(map, rail, SENDING, slots), plot, columns);
}

/** @param {Heatmap} map */
function keyOf(map) {
  const { scale } = map;
  const bar = element("div", "bar");
  bar.style.backgroundImage = `linear-gradient(to right, ${scale.palette.map(cssColour).join()})`;
  for (const tick of scale.ticks) {
    const label = element("span", "", numberText(tick * scale.factor));
    label.style.left = `${100 * positionOn(scale, tick)}%`;
    bar.append(label);
  }
  const key = element(
    "div",
    "key",
    ...(scale.ticks.length ? [bar, element("b", "", scale.unit)] : []),
  );
  for (let mark = Mark.FAILED; mark < Mark.PADDING; mark++) {
    if (!map.tiles.includes(mark)) continue;
    const sample = element("canvas");
    sample.width = sample.height = 13;
    paintMark(penOf(sample), mark, 0, 0, 13, 13);
    key.append(element("span", "", sample, data.marks[mark].name));
  }
  for (const flag of [Flag.STRAGGLER, Flag.SUSPECT]) {
    const sign = element("span", `flag${flag}`, map.byPort ? "□ " : "▷▶"[flag - 1] + " ");
    if (ports.some((port) => flagOf(port) === flag))
      key.append(element("span", "", sign, FLAG_NAMES[flag]));
  }
  return key;
}

/** @param {HTMLElement} section @param {Heatmap} map */
function fillMap(section, map) {
  const longest = data.nodes.reduce((most, node) => Math.max(most, node.label.length), 0);
  const label = Math.min(18 + 8 * longest, 110);
  const most = Math.min(Math.max(map.rows * 64, 220), map.byPort && map.span === 1 ? 300 : 760);
  const least = Math.min(most, data.rails > 2 ? 240 : 520);
  const panels = element("div", "panels");
  panels.style.setProperty("--label", `${label}px`);
  panels.style.setProperty("--least", `${label + least}px`);
  panels.style.setProperty("--most", `${most}px`);
  const slots = Math.min(least, document.body.clientWidth - 32 - label) / 12;
  for (let rail = 0; rail < data.rails; rail++) panels.append(panelOf(map, rail, slots));
  section.append(element("h3", "", map.title), element("p", "faint", map.note), keyOf(map), panels);
}

function showHeatmaps() {
  const sections = heatmaps.map((map) => {
    const section = element("div", "map");
    section.id = `map-${map.name}`;
    return section;
  });
  /** @param {number} index */
  const fill = (index) => sections[index].firstChild || fillMap(sections[index], heatmaps[index]);
  const titles = heatmaps.map((map) => map.title);
  const tabs = switcher(titles, 0, (chosen) => {
    fill(chosen);
    sections.forEach((section, index) => section.classList.toggle("shown", index === chosen));
  });
  addEventListener("beforeprint", () => sections.forEach((_, index) => fill(index)));
  byId("still").replaceWith(tabs, ...sections);
}
