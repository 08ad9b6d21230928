// Wording, colours and elements that the sections share. Text only ever enters as text nodes.

/** @typedef {Node | string} Content */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...Content} children
 */
function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} text @param {string} className @param {() => void} action */
function button(text, className, action) {
  const made = element("button", className, text);
  made.type = "button";
  made.addEventListener("click", action);
  return made;
}

/** @param {string} text */
function heading(text, remark = "") {
  return element("h4", "", `${text} `, element("small", "", remark));
}

/** @param {string} id */
function reveal(id) {
  byId(id).hidden = false;
  return byId(id);
}

/** @param {number} node @param {number} [rail] */
function nodeAddress(node, rail) {
  return { node: data.nodes[node].name, ...(rail !== undefined && { rail: String(rail) }) };
}

/** @param {number} node @param {number} [rail] @param {string} text */
function nodeLink(node, rail, text = data.nodes[node].name) {
  return linkTo(text, nodeAddress(node, rail));
}

/**
 * A row of buttons of which one is pressed.
 * @param {string[]} names
 * @param {number} first
 * @param {(index: number) => void} choose
 */
function switcher(names, first, choose) {
  const buttons = names.map((name, index) => button(name, "", () => press(index)));
  /** @param {number} index */
  function press(index) {
    buttons.forEach((each, at) => each.setAttribute("aria-pressed", String(at === index)));
    choose(index);
  }
  press(first);
  return element("p", "controls", ...buttons);
}

/**
 * A table that shows its first rows, and more on request.
 * @template T
 * @param {string[]} headings
 * @param {T[]} items
 * @param {(item: T) => Content[]} cellsOf
 */
function table(headings, items, cellsOf, firstRows = Infinity) {
  const body = element("tbody");
  const more = button("", "more", () => {
    const first = body.rows.length;
    grow(500);
    body.rows[first].tabIndex = -1;
    body.rows[first].focus();
  });
  /** @param {number} count */
  function grow(count) {
    for (const item of items.slice(body.rows.length, body.rows.length + count))
      body.append(element("tr", "", ...cellsOf(item).map((cell) => element("td", "", cell))));
    more.textContent = `Show more (${countText(items.length - body.rows.length)} left)`;
    more.dataset.rest = `${countText(items.length - body.rows.length)} more rows are not printed.`;
    more.hidden = body.rows.length === items.length;
  }
  grow(firstRows);
  const head = element("tr", "", ...headings.map((text) => element("th", "", text)));
  const whole = element("table", "", element("thead", "", head), body);
  return element("div", "", element("div", "scroll", whole), more);
}

/** @param {number} count */
function countText(count) {
  return count.toLocaleString("en-US");
}

/** Three significant digits: "389", "4.87", "12k". @param {number} value */
function numberText(value) {
  if (value < 0) return String(Number(value.toPrecision(3)));
  let prefix = 0;
  for (; value >= 999.5 && prefix < 4; prefix++) value /= 1000;
  return Number(value.toPrecision(3)) + ["", "k", "M", "G", "T"][prefix];
}

/** @param {number} gbps */
function rateText(gbps) {
  if (!Number.isFinite(gbps)) return "–";
  const [value, unit] = gbps > 0 && gbps < 1 ? [gbps * 1000, "Mb/s"] : [gbps, "Gb/s"];
  return `${value.toFixed(value < 10 ? 2 : 1)} ${unit}`;
}

/** @param {number} microseconds */
function latencyText(microseconds) {
  if (!Number.isFinite(microseconds)) return "–";
  const [value, unit] = microseconds < 999.5 ? [microseconds, "µs"] : [microseconds / 1000, "ms"];
  return `${numberText(value)} ${unit}`;
}

/** @param {number} milliseconds */
function timeText(milliseconds) {
  return new Date(milliseconds).toISOString().replace("T", " ").slice(0, -1);
}

/** A phone drops the date. @param {number} milliseconds */
function timeCell(milliseconds) {
  const text = timeText(milliseconds);
  return element("span", "", element("span", "date", text.slice(0, 11)), text.slice(11));
}

/** Its time, marked unless it is of the sweep. @param {Reading} reading */
function readingTime({ step }) {
  const { start, phase } = steps[step];
  const cell = timeCell(start);
  if (phase !== SWEEP) cell.append(" ", element("span", "chip retest", data.words.phases[phase]));
  return cell;
}

/** @param {Reading} reading */
function statusText(reading) {
  const remarks = ["one way", "unsettled", "paced"].filter((_, bit) => (reading.flags >> bit) & 1);
  return [data.words.statuses[reading.status], reading.error, ...remarks]
    .filter(Boolean)
    .join(", ");
}

/** @param {number} colour */
function cssColour(colour) {
  return "#" + colour.toString(16).padStart(6, "0");
}

/** Ink that can be read on this colour. @param {number} colour */
function inkOn(colour) {
  return 3 * (colour >> 16) + 6 * ((colour >> 8) & 255) + (colour & 255) < 1300
    ? "#fff"
    : "#1c2330";
}

/** From 0 to 1. @param {Scale} scale @param {number} value */
function positionOn(scale, value) {
  const position = scale.logarithmic
    ? Math.log(value / scale.low) / Math.log(scale.high / scale.low)
    : (value - scale.low) / (scale.high - scale.low);
  return Math.min(Math.max(position, 0), 1);
}

/** @param {Scale} scale @param {number} value */
function colourOn(scale, value) {
  return scale.palette[Math.round(positionOn(scale, value) * (scale.palette.length - 1))];
}

/** @param {HTMLCanvasElement} canvas */
function penOf(canvas) {
  return /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
}

/**
 * An empty chart, and the calls that fill it.
 * @param {string} description
 * @param {number} height
 */
function chart(description, height) {
  const width = Math.min(960, Math.max(320, document.body.clientWidth - 60));
  const canvas = element("canvas", "chart");
  canvas.width = 2 * width;
  canvas.height = 2 * height;
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", description);
  const pen = penOf(canvas);
  pen.scale(2, 2);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  return {
    canvas,
    width,
    /** @param {string} colour @param {[number, number, number, number]} box */
    fill(colour, ...box) {
      pen.fillStyle = colour;
      pen.fillRect(...box);
    },
    /** @param {string} text @param {number} x @param {number} y @param {CanvasTextAlign} align */
    write(text, x, y, align) {
      pen.fillStyle = "#566072";
      pen.textAlign = align;
      pen.fillText(text, x, y);
    },
  };
}
