// One node in detail: its ports, its row and column, and its counters step by step.

/** @param {number} node */
function portsTable(node) {
  const own = portsOf(node);
  const headings = ["Rail", "Share", "Sends", "Receives", "Comparable ports", "Latency", "Failed"];
  return table([...headings, "Device"], own, (port) => [
    String(port.rail),
    shareCell(port),
    rateText(port.tx),
    rateText(port.rx),
    rateText(port.baseline),
    latencyText(port.latency),
    String(port.failed),
    ["device", "interface", "pci"].flatMap((name) => port.facts.get(name) ?? []).join(", "),
  ]);
}

/**
 * The rate with each partner: exact where the page has it, else that of the merged tiles.
 * @param {Port} port @param {number} side
 * @returns {{partner: number, gbps: number}[]}
 */
function lineOf(port, side) {
  const map = heatmaps[0];
  if (port.exact || map.byPort)
    return port.readings
      .filter((each) => steps[each.step].phase === SWEEP)
      .filter((each) => (side === SENDING ? each.src : each.dst) === port.node)
      .map(({ src, dst, gbps }) => ({ partner: side === SENDING ? dst : src, gbps }));
  return data.nodes.flatMap((_, partner) => {
    const bands = [port.node, partner].map((node) => Math.floor(node / map.span));
    const tile = tileAt({ map, rail: port.rail, row: bands[side], column: bands[1 - side] });
    return tile >= Mark.LIMIT || tile === Mark.FAILED ? [{ partner, gbps: briefValue(tile) }] : [];
  });
}

/** @param {Port} port @param {number} side */
function lineChart(port, side) {
  const title =
    side === SENDING ? "Row: sending to each partner" : "Column: receiving from each partner";
  const { canvas, width, fill, write } = chart(title, 104);
  const { scale } = heatmaps[0];
  const [left, top, bottom] = [70, 20, 86];
  const pitch = (width - left) / data.nodes.length;
  write(title, left, 7, "left");
  write(rateText(scale.high), left - 6, top, "right");
  write("0", left - 6, bottom, "right");
  fill("#f4f6f8", left, top, width - left, bottom - top);
  const fastestFirst = lineOf(port, side).sort((a, b) => (b.gbps || 0) - (a.gbps || 0));
  for (const { partner, gbps } of fastestFirst) {
    const height = (bottom - top) * (gbps >= 0 ? Math.max(positionOn(scale, gbps), 0.02) : 1);
    const colour = gbps >= 0 ? colourOn(scale, gbps) : data.marks[Mark.FAILED].colour;
    const [x, wide] = [left + partner * pitch, pitch > 4 ? pitch - 1 : Math.max(pitch, 1)];
    fill(cssColour(colour), x, bottom - height, wide, height);
    fill("#1c2330", x, bottom - height, wide, 1);
  }
  write(data.nodes[0].label, left, bottom + 10, "left");
  write(data.nodes[data.nodes.length - 1].label, width, bottom + 10, "right");
  return canvas;
}

/** @param {Port} port */
function readingsTable(port) {
  /** Retests first, then the slowest. @param {Reading} reading */
  const rank = (reading) => (steps[reading.step].phase === SWEEP ? reading.gbps || 0 : -1);
  const readings = [...port.readings].sort((a, b) => rank(a) - rank(b));
  const headings = [
    "Partner",
    "Rate",
    "Slowest slice",
    "Latency",
    "p99",
    "Status",
    "Step",
    "Time (UTC)",
  ];
  /** @param {Reading} reading */
  const cellsOf = (reading) => {
    const sent = reading.src === port.node;
    const step = steps[reading.step];
    return [
      element(
        "span",
        "",
        sent ? "to " : "from ",
        nodeLink(sent ? reading.dst : reading.src, port.rail),
      ),
      rateText(reading.gbps),
      rateText(reading.slowest),
      latencyText(reading.latency),
      latencyText(reading.p99),
      statusText(reading),
      `${reading.step} ${data.words.phases[step.phase]}`,
      timeText(step.start),
    ];
  };
  return element("div", "readings", table(headings, readings, cellsOf, 8));
}

/** @param {Counter} counter */
function seriesName({ signal, priority }) {
  return data.words.signals[signal] + (priority >= 0 ? ` (priority ${priority})` : "");
}

/** @param {Port} port */
function seriesOf(port) {
  return [...new Set([...port.counters].sort((a, b) => a.signal - b.signal).map(seriesName))];
}

/** When a counter's first step began and its last one ended. @param {{first: number, last: number}} range */
function timesOf({ first, last }) {
  return [steps[first].start, steps[last].start + 1000 * steps[last].seconds];
}

/** A strip for each counter that moved, over the run's wall-clock time. @param {Port} port */
function countersChart(port) {
  const series = seriesOf(port);
  const pitch = 44;
  const { canvas, width, fill, write } = chart("Counters over time", series.length * pitch + 18);
  const [start, end] = timesOf({ first: 0, last: steps.length - 1 });
  /** @param {number} time */
  const xOf = (time) => (width * (time - start)) / (end - start);
  series.forEach((name, index) => {
    const bars = port.counters
      .filter((counter) => seriesName(counter) === name)
      .map((counter) => {
        const [from, to] = timesOf(counter);
        return { from, to, rate: counter.state ? NaN : (1000 * counter.delta) / (to - from) };
      });
    const peak = bars.reduce((most, { rate }) => Math.max(most, rate || 0), 0);
    const bottom = (index + 1) * pitch;
    write(name, 0, bottom - 34, "left");
    if (peak > 0) write(`up to ${numberText(peak)} a second`, width, bottom - 34, "right");
    fill("#f4f6f8", 0, bottom - 26, width, 26);
    for (const { from, to, rate } of bars) {
      const height = rate >= 0 ? Math.max((26 * rate) / peak, 1) : 26;
      const wide = Math.max(xOf(to) - xOf(from), 1);
      fill(rate >= 0 ? "#2a6aa9" : "#9a90ab", xOf(from), bottom - height, wide, height);
    }
  });
  write(timeText(start).slice(0, 19), 0, series.length * pitch + 10, "left");
  write(`${timeText(end).slice(0, 19)} UTC`, width, series.length * pitch + 10, "right");
  return canvas;
}

/** A row for each range of steps, and a column for each counter that moved. @param {Port} port */
function countersTable(port) {
  const series = seriesOf(port);
  /** @type {Map<string, Counter[]>} */
  const ranges = new Map();
  for (const counter of port.counters) {
    const range =
      counter.first === counter.last ? `${counter.last}` : `${counter.first}–${counter.last}`;
    ranges.set(range, [...(ranges.get(range) ?? []), counter]);
  }
  const partners = new Map(
    port.readings.map(({ step, src, dst }) => [step, src === port.node ? dst : src]),
  );
  /** @param {Counter} counter */
  const deltaText = ({ state, delta }) =>
    ["", "saturated", "reset", "unreadable"][state] || countText(delta);
  /** @param {[string, Counter[]]} range */
  const cellsOf = ([range, counters]) => {
    const { first, last } = counters[0];
    const [from, to] = timesOf(counters[0]);
    const partner = first === last ? partners.get(first) : undefined;
    return [
      timeText(from),
      timeText(Math.round(to)).slice(11),
      range,
      partner === undefined ? "" : nodeLink(partner, port.rail),
      ...series.map((name) =>
        counters
          .filter((each) => seriesName(each) === name)
          .map(deltaText)
          .join(", "),
      ),
    ];
  };
  const rows = [...ranges].sort((a, b) => a[1][0].last - b[1][0].last);
  const headings = ["From (UTC)", "To", "Steps", "Partner", ...series];
  return element("div", "readings", table(headings, rows, cellsOf, 12));
}

/** @param {Port} port */
function countersOf(port) {
  const span = data.counters.spans[flagOf(port) ? 1 : 0];
  const available = data.words.signals.filter((_, signal) => (port.signals >> signal) & 1);
  /** @param {string} text */
  const remark = (text) => element("p", "faint", text);
  if (available.length === 0 && port.counters.length === 0)
    return [remark("Counters are unavailable on this port.")];
  const source = "The database's port_counters view has every step.";
  if (span === 0) return [remark(`Left out to keep this page small. ${source}`)];
  return [
    ...(port.counters.length ? [countersChart(port), countersTable(port)] : ["No counter moved."]),
    remark(span > 1 ? `Merged up to ${span} steps a row to keep this page small. ${source}` : ""),
    remark(`Read on this port: ${available.join(", ")}. The others are unavailable.`),
  ];
}

/** @param {Port} port */
function portDetails(port) {
  const partial = heatmaps[0].byPort
    ? "To keep this page small, it has only this port's readings with flagged ports."
    : "To keep this page small, these charts show the merged tiles that hold this port, and " +
      "the table only its readings with flagged ports.";
  return [
    element("h4", "", `Rail ${port.rail}: row and column`),
    element("p", "faint", port.exact ? "" : `${partial} fabsweep export has them all.`),
    lineChart(port, SENDING),
    lineChart(port, RECEIVING),
    element("h4", "", "Readings ", element("small", "", "retests first, then the slowest")),
    port.readings.length ? readingsTable(port) : element("p", "faint", "None."),
    element("h4", "", "Counters ", element("small", "", "in the steps where they moved")),
    ...countersOf(port),
    element("h4", "", "Inventory"),
    table(["Fact", "Value"], [...port.facts], (fact) => fact),
  ];
}

/** @param {number} node @param {number} rail */
function showNode(node, rail = worstPortOf(node).rail) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("node"));
  const { name, leaf, state, detail } = data.nodes[node];
  const title = element("h2", "", name);
  title.id = "node-name";
  const about = [leaf && `leaf ${leaf}`, state !== "ok" && state, detail]
    .filter(Boolean)
    .join(" · ");
  const findings = [...document.querySelectorAll(`#verdict [data-node="${node}"]`)].map(
    (finding) => {
      const copy = /** @type {HTMLElement} */ (finding.cloneNode(true));
      copy.querySelector(".name")?.replaceChildren(name);
      return copy;
    },
  );
  const own = portsOf(node);
  const details = element("div");
  const names = own.map((port) => `Rail ${port.rail}`);
  const close = button("Close", "", () => dialog.close());
  dialog.replaceChildren(
    element("div", "", element("div", "", title, element("p", "faint", about)), close),
    ...findings,
    portsTable(node),
    switcher(names, rail, (chosen) => details.replaceChildren(...portDetails(own[chosen]))),
    details,
  );
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  close.focus();
}
