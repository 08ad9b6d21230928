// The work list: where each line leads, its ticket, and which ports lie behind its fault.

/**
 * @typedef {{key: string, part: string, node: number, peer: number, rail: number, switch: number,
 *   harms: boolean, began: number, members: number[], cables: number[],
 *   ambiguous: boolean, inside: [number, boolean][]}} PackedFault
 * @typedef {PackedFault & {line: HTMLDetailsElement}} Fault
 */

const workLines = document.querySelectorAll("#work .finding");

/** @type {Fault[]} */
const faults = data.faults.map((fault, index) => ({
  ...fault,
  line: /** @type {HTMLDetailsElement} */ (workLines[index]),
}));

/** @param {Fault} fault */
function portsBehind(fault) {
  const named = [fault.node, fault.peer].filter((node) => node >= 0);
  const members = [...named, ...fault.members].flatMap((node) =>
    fault.rail < 0 ? portsOf(node) : [portOf(node, fault.rail)],
  );
  const ends = fault.cables.flatMap((index) => cableAt(index).ends.map((end) => end.owner));
  const owners = new Set(fault.switch < 0 ? ends : [switchAt(fault.switch), ...ends]);
  return members.length > 0 ? members : [...owners].flatMap((owner) => owner.hosts);
}

/**
 * The faults that each port's traffic meets.
 * @type {Map<Port, Fault[]>}
 */
const obstacles = new Map();
for (const fault of faults)
  for (const port of portsBehind(fault)) obstacles.set(port, [...obstaclesOf(port), fault]);

/** @param {Port} port */
function obstaclesOf(port) {
  return obstacles.get(port) || [];
}

/** @param {number} node */
function faultsOfNode(node) {
  const met = new Set(portsOf(node).flatMap(obstaclesOf));
  return faults.filter((fault) => met.has(fault));
}

/** @param {Element} line */
function ticketOf(line) {
  const labels = [...line.querySelectorAll("dt")];
  const texts = [...line.querySelectorAll("dd")];
  return labels.map((label, index) => `${label.textContent}${texts[index].textContent}\n`).join("");
}

/** @param {Element} line */
function copyButton(line) {
  const copy = button("Copy ticket", "", async () => {
    try {
      await navigator.clipboard.writeText(ticketOf(line));
      copy.textContent = "Copied";
    } catch (error) {
      // Browsers keep the clipboard from a page that is served over plain HTTP.
      const selection = /** @type {Selection} */ (getSelection());
      selection.selectAllChildren(line.getElementsByTagName("dl")[0]);
      copy.textContent = "Selected: press Ctrl+C";
    }
  });
  return copy;
}

/** @param {Fault} fault @param {Element} line */
function addControls(fault, line) {
  const rail = fault.rail < 0 ? undefined : fault.rail;
  const [named, shown] = [fault.cables.slice(0, 8), fault.cables.length];
  const controls = [
    copyButton(line),
    linkTo("Link to this fault", { fault: fault.key }),
    ...[fault.node, fault.peer].filter((node) => node >= 0).map((node) => nodeLink(node, rail)),
    ...(fault.switch < 0 ? named.map((index) => cableLink(cableAt(index))) : []),
    fault.switch < 0 && shown > named.length ? `and ${shown - named.length} more` : "",
    fault.switch < 0 ? "" : switchLink(switchAt(fault.switch)),
  ];
  line.append(element("p", "controls", ...controls));
}

/**
 * A copy of a line of the work list, for a node's or a switch's details.
 * @param {Fault} fault
 */
function faultCard(fault) {
  const card = /** @type {HTMLDetailsElement} */ (fault.line.cloneNode(true));
  card.open = false;
  for (const controls of card.querySelectorAll(".controls")) controls.remove();
  addControls(fault, card);
  return card;
}

/** @type {Fault | undefined} */
let unfolded;

/** @param {string | undefined} key */
function unfoldFault(key) {
  const fault = faults.find((each) => each.key === key);
  if (unfolded && unfolded !== fault) unfolded.line.open = false;
  unfolded = fault;
  if (!fault) return;
  for (const fold of byId("work").querySelectorAll("details"))
    if (fold.contains(fault.line)) fold.open = true;
  fault.line.scrollIntoView({ block: "nearest" });
}

function showWork() {
  for (const fault of faults) {
    addControls(fault, fault.line);
    fault.line.getElementsByTagName("summary")[0].addEventListener("click", (event) => {
      event.preventDefault();
      if (fault.line.open && fault !== unfolded) fault.line.open = false;
      else goTo(fault.line.open ? {} : { fault: fault.key });
    });
  }
}
