// One node in detail: its ports, its row and column, and its counters step by step.

/** @param {number} node */
function portsTable(node) {
  const own = portsOf(node);
  const headings = ["Rail", "State", "Share", "Sends", "Receives", "Comparable ports", "Latency"];
  return table([...headings, "Failed", "Device", "Switch"], own, (port) => [
    String(port.rail),
    standingCell(port),
    shareCell(port),
    rateText(port.tx),
    rateText(port.rx),
    rateText(port.baseline),
    latencyText(port.latency),
    String(port.failed),
    ["device", "interface", "pci"].flatMap((name) => port.facts.get(name) ?? []).join(", "),
    plugCell(port),
  ]);
}

/** @param {Port} port */
function plugCell(port) {
  const plug = plugOf(port);
  return plug ? element("span", "", switchLink(plug.owner), plug.port && ` port ${plug.port}`) : "";
}

/** A flagged partner speaks for a reading of a port that has no flag. @param {Port} port @param {Reading} reading */
function partnerFlag(port, { src, dst }) {
  const flag = flagOf(portOf(src === port.node ? dst : src, port.rail));
  return flag > flagOf(port) ? flag : Flag.NONE;
}

/**
 * The rate with each partner: exact where the page has it, else that of the merged tiles.
 * @param {Port} port @param {number} side
 * @returns {{partner: number, gbps: number}[]} The rate is NaN where the pair failed.
 */
function lineOf(port, side) {
  const map = heatmaps[0];
  if (port.exact || map.byPort)
    return port.readings
      .filter((each) => steps[each.step].phase === SWEEP)
      .filter((each) => (side === SENDING ? each.src : each.dst) === port.node)
      .filter((each) => data.words.statuses[each.status] !== "local-error")
      .map(({ src, dst, gbps, status }) => ({
        partner: side === SENDING ? dst : src,
        gbps: data.words.statuses[status] === "ok" ? gbps : NaN,
      }));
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
    const [x, wide] = [left + partner * pitch, pitch > 4 ? pitch - 1 : Math.max(pitch, 1)];
    if (Number.isNaN(gbps)) {
      fill(cssColour(data.marks[Mark.FAILED].colour), x, bottom - 5, wide, 5);
      continue;
    }
    const height = (bottom - top) * Math.max(positionOn(scale, gbps), 0.02);
    const excused = flagOf(portOf(partner, port.rail)) > flagOf(port);
    fill(excused ? "#c9ced6" : cssColour(colourOn(scale, gbps)), x, bottom - height, wide, height);
    fill("#1c2330", x, bottom - height, wide, 1);
  }
  write(data.nodes[0].label, left, bottom + 10, "left");
  write(data.nodes[data.nodes.length - 1].label, width, bottom + 10, "right");
  return canvas;
}

/** @param {Port} port */
function readingsTable(port) {
  /** @param {Reading} reading */
  const group = (reading) =>
    partnerFlag(port, reading) ? 2 : steps[reading.step].phase === SWEEP ? 1 : 0;
  const readings = [...port.readings].sort(
    (a, b) => group(a) - group(b) || (a.gbps || 0) - (b.gbps || 0),
  );
  const headings = ["Time (UTC)", "Rate", "Partner", "Status", "Slowest slice", "Latency", "p99"];
  /** @param {Reading} reading */
  const cellsOf = (reading) => {
    const sent = reading.src === port.node;
    const flag = partnerFlag(port, reading);
    return [
      readingTime(reading),
      rateText(reading.gbps),
      element(
        "span",
        "",
        sent ? "to " : "from ",
        nodeLink(sent ? reading.dst : reading.src, port.rail),
        element("span", `flag${flag}`, flag ? ` (${FLAG_NAMES[flag]})` : ""),
      ),
      statusText(reading),
      rateText(reading.slowest),
      latencyText(reading.latency),
      latencyText(reading.p99),
      String(reading.step),
    ];
  };
  return element("div", "readings", table([...headings, "Step"], readings, cellsOf, 8));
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

/** Over its own interval, which is longer than its steps' load. @param {Counter} counter */
function rateOf(counter) {
  return counter.seconds > 0 ? counter.delta / counter.seconds : NaN;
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
        return { from, to, rate: counter.state ? NaN : rateOf(counter) };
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
      timeCell(from),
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

/** @param {Port} port @returns {Content[]} */
function readingsOf(port) {
  const charts = [
    lineChart(port, SENDING),
    lineChart(port, RECEIVING),
    element("p", "faint", "Orange at the foot: failed or corrupt. Grey: the partner is flagged."),
  ];
  const title = heading("Readings", "retests first, then the slowest; flagged partners last");
  if (port.exact) return [...charts, title, port.readings.length ? readingsTable(port) : "None."];
  const kept = heatmaps[0].byPort
    ? "has none of its own readings"
    : "draws the merged tiles that hold it";
  const text =
    `At its best this port sent ${rateText(port.tx)} and received ${rateText(port.rx)}. ` +
    `To stay small, this page ${kept}; fabsweep export has every reading.`;
  const summary = element("summary", "", "Its readings with flagged ports, which are not typical");
  return [
    element("p", "", text),
    ...(heatmaps[0].byPort ? [] : charts),
    port.readings.length ? element("details", "", summary, readingsTable(port)) : "",
  ];
}

/** @param {Port} port */
function portDetails(port) {
  const plug = plugOf(port);
  const read = plug?.port && data.signals.watched.switches.length > 0;
  return [
    ...(data.paired ? [heading(`Rail ${port.rail}: row and column`), ...readingsOf(port)] : []),
    heading("Counters", "in the steps where they moved"),
    ...countersOf(port),
    ...(read ? [heading(`Counters of ${plug.owner.name} port ${plug.port}`)] : []),
    ...(read ? switchCounters(plug.owner.name, plug.port) : []),
    heading("Inventory"),
    table(["Fact", "Value"], [...port.facts], (fact) => fact),
  ];
}

/** @param {number} node @param {Port} first @returns {View} */
function nodeView(node, first) {
  const { name, leaf, detail } = data.nodes[node];
  const own = portsOf(node);
  const details = element("div");
  const names = own.map((port) => `Rail ${port.rail}`);
  const rails = switcher(names, first.rail, (rail) => {
    if (details.isConnected) history.replaceState(null, "", hashOf(nodeAddress(node, rail)));
    details.replaceChildren(...portDetails(own[rail]));
  });
  const inside = faults.some((fault) => fault.node === node && fault.inside.length > 0);
  const about = [standingOf(worstPortOf(node)).text, leaf && `leaf ${leaf}`, detail];
  return {
    title: name,
    about: about.filter(Boolean).join(" · "),
    parts: [
      ...faultsOfNode(node).map(faultCard),
      ...(inside ? hostTree(node) : []),
      portsTable(node),
      rails,
      details,
      ...(inside ? [] : hostTree(node)),
    ],
  };
}
