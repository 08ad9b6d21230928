// The figures of a ring, an incast or a cross-rail run, as the verdict's JSON has them.

/**
 * @typedef {number | null} Measure
 * @typedef {{order: string, slowest_gbps: Measure, mean_gbps: Measure, src: string, dst: string,
 *   rail: number, part: string | null, allreduce_ceiling_gbyte: Measure}} RingOrder
 * @typedef {{node: string, rail: number, senders: number, sum_gbps: Measure,
 *   baseline_gbps: Measure, fairness: Measure, victim_kept: Measure, victim_p99_us: Measure,
 *   ecn_marks: Measure, pause_frames: Measure, losses: Measure}} Receiver
 * @typedef {{src_rail: number, dst_rail: number, edges: number, failed: number,
 *   mean_gbps: Measure}} Crossing
 * @typedef {{name: string, orders?: RingOrder[], receivers?: Receiver[],
 *   crossings?: Crossing[]}} Pattern
 */

/** @param {Measure} value @param {(value: number) => string} text */
function measureText(value, text) {
  return value === null ? "–" : text(value);
}

/** @param {string} name @param {number} rail */
function namedNodeLink(name, rail) {
  return nodeNamed(name) < 0 ? name : nodeLink(nodeNamed(name), rail);
}

/**
 * A rate on a ground that darkens as it falls short of the best.
 * @param {Measure} gbps @param {number} best
 */
function shadedRate(gbps, best) {
  const { scale } = heatmaps[0];
  const cell = element("span", "share", gbps === 0 ? "failed" : measureText(gbps, rateText));
  if (gbps === null || !(best > 0)) return cell;
  const colour = gbps
    ? colourOn(scale, (scale.high * gbps) / best)
    : data.marks[Mark.FAILED].colour;
  cell.style.background = cssColour(colour);
  cell.style.color = inkOn(colour);
  return cell;
}

/** @param {RingOrder[]} orders */
function ringTable(orders) {
  const best = Math.max(...orders.map((order) => order.mean_gbps || 0));
  const headings = [
    "Order",
    "Slowest edge",
    "Which",
    "Limited by",
    "Mean edge",
    "All-reduce at most",
  ];
  return table(headings, orders, ({ src, dst, rail, ...order }) => [
    order.order,
    shadedRate(order.slowest_gbps, best),
    element("span", "", namedNodeLink(src, rail), " → ", namedNodeLink(dst, rail), ` rail ${rail}`),
    order.part || "",
    measureText(order.mean_gbps, rateText),
    measureText(order.allreduce_ceiling_gbyte, (gbyte) => `${numberText(gbyte)} GB/s`),
  ]);
}

/** @param {Receiver[]} receivers */
function incastTable(receivers) {
  /** @param {number} share */
  const percent = (share) => `${Math.round(100 * share)}%`;
  /** @param {Receiver} own */
  const cellsOf = (own) => [
    element("span", "", namedNodeLink(own.node, own.rail), ` rail ${own.rail}`),
    shadedRate(own.sum_gbps, own.baseline_gbps || 0),
    measureText(own.baseline_gbps, rateText),
    String(own.senders),
    measureText(own.fairness, percent),
    measureText(own.victim_kept, percent),
    measureText(own.victim_p99_us, latencyText),
    ...[own.ecn_marks, own.pause_frames, own.losses].map((count) => measureText(count, numberText)),
  ];
  const rates = ["Receiver, lowest sum first", "Sum", "From one", "Senders", "Poorest share"];
  const headings = [...rates, "Victim kept", "Victim p99", "ECN marks", "Pauses", "Losses"];
  const shown = receivers.filter((own) => nodeNamed(own.node) >= 0);
  return table(headings, shown, cellsOf, 12);
}

/** @param {Crossing[]} crossings */
function crossingsTable(crossings) {
  const best = Math.max(...crossings.map((crossing) => crossing.mean_gbps || 0));
  const rails = Array.from({ length: data.rails }, (_, rail) => rail);
  return table(["Mean rate", ...rails.map((rail) => `to rail ${rail}`)], rails, (from) => [
    `from rail ${from}`,
    ...rails.map((to) => {
      const own = crossings.find((each) => each.src_rail === from && each.dst_rail === to);
      if (!own) return "–";
      const cell = shadedRate(own.failed === own.edges ? 0 : own.mean_gbps, best);
      if (own.failed > 0 && own.failed < own.edges) cell.append(`, ${own.failed} failed`);
      return cell;
    }),
  ]);
}

function showPattern() {
  if (!data.pattern) return;
  const { name, orders, receivers, crossings } = data.pattern;
  const section = reveal("pattern");
  section.getElementsByTagName("small")[0].prepend(name);
  if (orders) section.append(ringTable(orders));
  if (receivers) section.append(incastTable(receivers));
  if (crossings) section.append(crossingsTable(crossings));
}
