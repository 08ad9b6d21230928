// The whole cluster in tables: nodes by rank, the distribution of rates and the inventory.

/** @param {Port} port */
function shareCell(port) {
  const share = shareOf(port);
  const state = port.facts.get("state") ?? "";
  const text = share > 0 ? `${Math.round(100 * share)}%` : share === 0 ? "failed" : "–";
  const cell = element("span", "share", state === "ok" ? text : state);
  const { scale } = heatmaps[0];
  if (state === "ok" && share >= 0) {
    const colour = share > 0 ? colourOn(scale, share * scale.high) : data.marks[Mark.FAILED].colour;
    cell.style.background = cssColour(colour);
    cell.style.color = inkOn(colour);
  }
  if (flagOf(port)) cell.classList.add(flagOf(port) === Flag.STRAGGLER ? "marked" : "doubted");
  cell.title = `sends ${rateText(port.tx)}, receives ${rateText(port.rx)}`;
  return cell;
}

function showRanking() {
  const ranked = data.nodes.map((_, node) => worstPortOf(node)).sort(worsePortFirst);
  const leaves = data.nodes.some((node) => node.leaf);
  const rails = Array.from({ length: data.rails }, (_, rail) => `Rail ${rail}`);
  const headings = ["Node", ...(leaves ? ["Leaf"] : []), "State", ...rails];
  headings.push("Worst port sends", "Receives", "Latency");
  /** @param {Port} worst */
  const cellsOf = (worst) => {
    return [
      nodeLink(worst.node, worst.rail),
      ...(leaves ? [data.nodes[worst.node].leaf] : []),
      standingCell(worst),
      ...portsOf(worst.node).map(shareCell),
      rateText(worst.tx),
      rateText(worst.rx),
      latencyText(worst.latency),
    ];
  };
  reveal("nodes");
  byId("ranking").append(table(headings, ranked, cellsOf, 16));
}

/** Heights are logarithmic, as the few slow readings are the ones that matter. */
function histogramChart() {
  const { counts, width: binWidth, rails } = data.histogram;
  const { scale } = heatmaps[0];
  const { canvas, width, fill, write } = chart("Number of readings by rate", 210);
  const [left, top, bottom] = [44, 24, 176];
  const pitch = (width - left - 8) / counts.length;
  const tallest = Math.max(...counts, 10);
  /** @param {number} count */
  const yOf = (count) => bottom - ((bottom - top) * Math.log(2 * count)) / Math.log(2 * tallest);
  /** @param {number} gbps */
  const xOf = (gbps) => left + (gbps / binWidth) * pitch;
  for (let count = 1; count <= tallest; count *= 10) {
    fill("#e9ecf0", left, yOf(count), width - left, 1);
    write(numberText(count), left - 6, yOf(count), "right");
  }
  counts.forEach((count, bin) => {
    if (count === 0) return;
    fill("#2a6aa9", left + bin * pitch, yOf(count), Math.max(pitch - 1, 2), bottom - yOf(count));
  });
  fill("#566072", left, bottom, width - left, 1);
  for (const tick of scale.ticks)
    write(numberText(tick * scale.factor), xOf(tick), bottom + 11, "center");
  write(scale.unit, (left + width) / 2, bottom + 26, "center");
  write("readings", 0, 8, "left");
  const lines = [...new Set(rails.map((rail) => rail.line ?? 0))].filter(Boolean);
  for (const line of lines) fill("#1c2330", xOf(line), 2, 1.5, bottom - 2);
  const fastest = Math.max(...lines);
  if (lines.length) write(`line rate ${rateText(fastest)}`, xOf(fastest) - 5, 8, "right");
  return canvas;
}

function showDistribution() {
  const rails = data.histogram.rails.map((rates, rail) => ({ rail, ...rates }));
  /** @param {number | null} gbps @param {number | null} line */
  const against = (gbps, line) =>
    rateText(gbps ?? NaN) + (gbps && line ? ` (${Math.round((100 * gbps) / line)}% of line)` : "");
  const headings = ["Rail", "Port with nothing in its way", "Median between leaves"];
  const summary = table([...headings, "Median of all", "Line rate (payload)"], rails, (row) => [
    String(row.rail),
    ...[row.typical, row.between, row.median].map((gbps) => against(gbps, row.line)),
    row.line ? rateText(row.line) : "unknown",
  ]);
  const paced = data.judgedSpeed ? "" : "These rates were held down by --verify full.";
  reveal("distribution").append(element("p", "faint", paced), histogramChart(), summary);
}

/** Names the ports that have a rare value. @param {{value: string, owners: Port[]}[]} values */
function valuesCell(values) {
  values.sort((a, b) => b.owners.length - a.owners.length);
  const commonest = values[0].owners.length;
  if (values.length > Math.max(8, data.rails)) {
    const numbers = values.map(({ value }) => Number(value)).sort((a, b) => a - b);
    const plain = values.every(({ value }) => /^-?\d{1,9}(\.\d+)?$/.test(value));
    const range = plain ? `${numbers[0]} to ${numbers.pop()}; ` : "";
    return element("span", "faint", `${range}${countText(values.length)} values: see each node`);
  }
  const cell = element("div");
  for (const { value, owners } of values) {
    const count = owners.length === ports.length ? "all" : countText(owners.length);
    const rare =
      owners.length * 3 <= commonest || (values.length === 1 && commonest * 4 <= ports.length);
    const entry = element(
      "p",
      rare ? "" : "common",
      value,
      element("span", "faint", ` × ${count} `),
    );
    for (const { node, rail } of rare ? owners.slice(0, 8) : [])
      entry.append(nodeLink(node, rail, `${data.nodes[node].name} rail ${rail}`), " \u2002");
    if (rare && owners.length > 8) entry.append("…");
    cell.append(entry);
  }
  return cell;
}

function showInventory() {
  reveal("inventory").append(
    table(["Fact", "Value × ports"], inventory, ({ name, values }) => [name, valuesCell(values)]),
  );
}
