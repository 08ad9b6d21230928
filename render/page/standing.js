// The word for a port's state. Only a port that was tested, and met no fault, is "ok".

/**
 * Lower is worse.
 * @param {Port} port @returns {{text: string, order: number}}
 */
function standingOf(port) {
  const [host, state] = [data.nodes[port.node].state, port.facts.get("state")];
  const met = obstaclesOf(port);
  const harmful = met.find((fault) => fault.harms && fault.node < 0);
  if (flagOf(port) === Flag.STRAGGLER)
    return { text: host === "ok" ? "straggler" : host, order: 0 };
  if (flagOf(port) && host !== "ok") return { text: host, order: 1 };
  if (flagOf(port) && (state !== "ok" || port.cells === 0))
    return { text: state === "ok" ? "not tested" : "set aside", order: 1 };
  if (flagOf(port)) return { text: "suspect", order: 1 };
  if (harmful) return { text: `behind ${harmful.part}`, order: 2 };
  if (met.length > 0)
    return { text: met[0].node < 0 ? `see ${met[0].part}` : "see the work list", order: 3 };
  if (host !== "ok") return { text: host, order: 4 };
  if (state === "absent") return { text: "absent", order: 7 };
  if (port.cells === 0) return { text: "not tested", order: 4 };
  if (port.failed >= port.cells) return { text: "nothing passed", order: 2 };
  return data.judgedSpeed ? { text: "ok", order: 6 } : { text: "speed not judged", order: 5 };
}

/** @param {Port} port */
function standingCell(port) {
  const { text, order } = standingOf(port);
  return element(
    "span",
    order === 0 ? "flag2" : order < 4 ? "flag1" : order === 6 ? "" : "faint",
    text,
  );
}

/** @param {Port} a @param {Port} b */
function worsePortFirst(a, b) {
  return standingOf(a).order - standingOf(b).order || rankOf(a) - rankOf(b);
}

/** @param {number} node */
function worstPortOf(node) {
  return portsOf(node).sort(worsePortFirst)[0];
}
