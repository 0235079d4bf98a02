// Links the columns of a compilation's page. In the markup, a line's `data-at` lists its bytecodes as `scope:bci`,
// `data-values` the values that it computes, and `data-uses` those that it reads without naming them.

const COLOURS = 5;
const LANE_PIXELS = 4;
const MAX_LANES = 9;

/** What each language colours, and which of its words are names that can be clicked. */
const NAME = String.raw`(?<name>(?<![\w.$<])(?:[vtbB]|trap|slow)\d+(?![\w$#@]))`;
const REGISTER = String.raw`(?<register>(?<![\w.$<])(?:[re](?:[abcd]x|[sd]i|[sb]p)|[abcd]l|[sd]il|r\d+[dwbl]?|xmm\d+|slot\d+)\b)`;
const NUMBER = String.raw`(?<number>(?<![\w$#@.])-?(?:0x[\da-f]+|\d+(?:\.\d+)?[Lf]?)\b)`;
const STRING = '(?<string>".*"|<[^>]+>)';
const OPERATION = String.raw`(?<operation>(?:^|(?<== ))[a-z][a-z_\d.]{2,}(?![\w:]| =| <-|,)|^j[a-z]+|^or\b)`;
const KEYWORD = String.raw`(?<operation>\b(?:boolean|break|byte|case|catch|char|continue|default|do|double|else|final|finally|float|for|if|instanceof|int|long|new|null|private|protected|public|return|short|static|switch|synchronized|this|throw|try|var|void|while)\b)`;
/** @type {Record<string, RegExp>} */
const SYNTAX = {
  source: pattern('(?<comment>//.*)|(?<string>"[^"]*")', KEYWORD, NUMBER),
  bytecode: pattern(STRING, OPERATION, NUMBER),
  calls: pattern(String.raw`(?<package>\S+\.(?=\S*::))`, NUMBER),
  ssa: pattern(NAME, OPERATION, NUMBER),
  lir: pattern(NAME, REGISTER, OPERATION, NUMBER),
  code: pattern(STRING, NAME, REGISTER, OPERATION, NUMBER),
};
const NAMES_ONLY = pattern(NAME);

/** @param {string[]} parts */
function pattern(...parts) {
  return new RegExp(parts.join("|"), "g");
}

/** @param {string} selector @param {ParentNode} root @returns {HTMLElement[]} */
function all(selector, root = document) {
  return [...root.querySelectorAll(selector)].filter((found) => found instanceof HTMLElement);
}

/** @param {string | undefined} list */
function words(list) {
  return list ? list.split(" ") : [];
}

/** @param {string} tag @param {string} kind @param {string} text */
function make(tag, kind, text) {
  return Object.assign(document.createElement(tag), { className: kind, textContent: text });
}

/** Wraps the words that `syntax` knows. @param {HTMLElement} element @param {RegExp} syntax */
function colour(element, syntax) {
  const text = element.textContent ?? "";
  const parts = [];
  let done = 0;
  for (const match of text.matchAll(syntax)) {
    const kind = Object.entries(match.groups ?? {}).find(([, found]) => found)?.[0] ?? "";
    const word = make("span", kind, match[0]);
    if (kind === "name") word.dataset.name = match[0];
    parts.push(text.slice(done, match.index), word);
    done = match.index + match[0].length;
  }
  element.replaceChildren(...parts, text.slice(done));
}

/** Draws each edge that does not just fall through, in the margin. @param {HTMLElement} column */
function drawEdges(column) {
  const blocks = all("section[data-block]", column);
  const byName = new Map(blocks.map((block) => [block.dataset.block, block]));
  const edges = blocks.flatMap((from) =>
    words(from.dataset.to).flatMap((name) => {
      const to = byName.get(name);
      if (!to || to === from.nextElementSibling) return [];
      const [start, end] = [from.offsetTop + from.offsetHeight - 11, to.offsetTop + 10];
      return [{ start, end, top: Math.min(start, end), bottom: Math.max(start, end), name }];
    }),
  );
  edges.sort((a, b) => a.bottom - a.top - (b.bottom - b.top));
  /** @type {(typeof edges)[]} */
  const lanes = [];
  for (const edge of edges) {
    const hasRoom = (/** @type {typeof edges} */ lane) =>
      lane.every((other) => other.name === edge.name || other.bottom < edge.top || edge.bottom < other.top);
    const free = lanes.find(hasRoom) ?? (lanes.length < MAX_LANES ? undefined : lanes.at(-1));
    if (free) free.push(edge);
    else lanes.push([edge]);
  }
  const width = lanes.length * LANE_PIXELS + 8;
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  for (const [index, lane] of lanes.entries()) {
    for (const { start, end, name } of lane) {
      const path = svg.appendChild(document.createElementNS("http://www.w3.org/2000/svg", "path"));
      const x = width - 6.5 - index * LANE_PIXELS;
      path.setAttribute("d", `M${width} ${start + 0.5}H${x}V${end + 0.5}H${width}m-3 -3l3 3l-3 3`);
      path.classList.toggle("back", end < start);
      path.dataset.name = name;
    }
  }
  column.querySelector("svg")?.remove();
  column.lastElementChild?.append(svg);
  column.style.setProperty("--margin", `${width}px`);
}

/** A column is coloured when it is first opened. */
const prepared = new Set();

/** @param {HTMLElement} column */
function prepare(column) {
  if (!prepared.has(column)) {
    prepared.add(column);
    const syntax = SYNTAX[column.classList[0]];
    for (const code of all("p > code", column)) colour(code, syntax);
    for (const remark of all("[data-block] > h3, p > em, p > del, p > small", column)) colour(remark, NAMES_ONLY);
    for (const block of all("[data-runs]", column)) {
      const heat = (Math.log10(Number(block.dataset.runs)) + 0.3) / 2.5;
      block.style.setProperty("--heat", `${Math.round(100 * Math.min(Math.max(heat, 0), 1))}%`);
    }
  }
  drawEdges(column);
}

const columns = all("article");
const openColumns = () => columns.filter((column) => column.classList.contains("open"));
const footer = all("footer")[0];

/** The call that each inlined scope replaces. Callers come first. */
const callers = all("[data-inlined]").map((section) => words(section.dataset.inlined));

/**
 * The lines that a key stands for. A key is a name, or bytecodes with commas between them.
 * @param {string} key
 * @returns {{ isOwn: (line: HTMLElement) => boolean, isUser: (line: HTMLElement) => boolean }}
 */
function meaning(key) {
  const has = (/** @type {string | undefined} */ list) => words(list).includes(key);
  if (!key.includes(":")) {
    const definition = all(".ssa p, .lir p").find((line) => has(line.dataset.values));
    const origin = words(definition?.dataset.at)[0];
    return {
      isOwn: (line) => has(line.dataset.values) || (!line.dataset.values && words(line.dataset.at).includes(origin)),
      isUser: (line) => has(line.dataset.uses) || line.querySelector(`code [data-name="${CSS.escape(key)}"]`) !== null,
    };
  }
  const origins = new Set(key.split(","));
  const scopes = new Set();
  const covers = (/** @type {string} */ origin) => origins.has(origin) || scopes.has(origin.split(":")[0]);
  for (const [scope, call] of callers) if (covers(call)) scopes.add(scope);
  return { isOwn: (line) => words(line.dataset.at).some(covers), isUser: () => false };
}

/** The selection lives in the address, so that it can be shared and gone back from. */
function selection() {
  return location.hash.slice(1).split("+").filter(Boolean);
}

/** @param {string} key */
function describe(key) {
  if (key.includes(",")) return `${key.split(",").length} bytecodes`;
  if (key.includes(":")) return key.endsWith(":65535") ? "entry" : `bytecode ${key.split(":")[1]}`;
  const lines = all(".ssa p").filter((line) => line.dataset.values === key);
  const fate = lines.at(-1)?.querySelector("del")?.textContent;
  const born = lines[0]?.closest("article")?.querySelector("h2")?.firstChild?.textContent?.trim();
  return born ? `${key}: made in ${born}${fate ? `, ${fate}` : ""}` : key;
}

/** @param {HTMLElement | null} still The column that was clicked, which stays where it is. */
function light(still) {
  for (const lit of document.querySelectorAll("[data-lit]")) {
    lit.removeAttribute("data-lit");
    lit.classList.remove("user");
  }
  const keys = selection();
  /** @type {Map<HTMLElement, HTMLElement | undefined>} */
  const firsts = new Map();
  footer.replaceChildren();
  for (const [index, key] of keys.entries()) {
    const { isOwn, isUser } = meaning(key);
    const mark = (/** @type {Element} */ element) => element.setAttribute("data-lit", `${index % COLOURS}`);
    for (const column of columns) {
      const lines = all("p", column);
      const own = lines.filter(isOwn);
      for (const line of lines.filter((line) => isUser(line) && !line.dataset.lit && !isOwn(line))) {
        mark(line);
        line.classList.add("user");
      }
      own.forEach(mark);
      column.querySelectorAll(`[data-name="${CSS.escape(key)}"]`).forEach(mark);
      const heading = all(`[data-block="${CSS.escape(key)}"] > h3`, column)[0];
      if (heading) mark(heading);
      if (own.length > 0 || heading) mark(column);
      if (column !== still || heading) firsts.set(column, heading ?? own[0] ?? all(".user", column)[0]);
    }
    mark(footer.appendChild(make("b", "", describe(key))));
  }
  for (const [column, line] of firsts) reveal(column, line);
  footer.append("Click a value, a block or a line to follow it. Shift adds another, Esc clears. A title folds its column.");
}

/** @param {HTMLElement} column @param {HTMLElement | undefined} line */
function reveal(column, line) {
  const pane = column.lastElementChild;
  if (pane && line && (line.offsetTop < pane.scrollTop || line.offsetTop > pane.scrollTop + pane.clientHeight - 40)) {
    pane.scrollTop = line.offsetTop - pane.clientHeight / 3;
  }
}

/** @param {string[]} keys @param {HTMLElement | null} column */
function select(keys, column) {
  history.pushState(null, "", `#${keys.join("+")}`);
  light(column);
}

document.addEventListener("click", (event) => {
  const target = event.target instanceof HTMLElement ? event.target : null;
  const column = target?.closest("article");
  if (!target || !column || (!event.shiftKey && getSelection()?.isCollapsed === false)) return;
  if (target.closest("h2")) {
    if (!column.classList.contains("empty") && column.classList.toggle("open")) prepare(column);
    return light(null);
  }
  const line = target.closest("p")?.dataset;
  const key = target.dataset.name ?? words(line?.values).at(-1) ?? words(line?.at).join(",");
  const kept = event.shiftKey ? selection().filter((other) => other !== key) : [];
  select(!key || selection().includes(key) ? kept : [...kept, key], column);
});
// Shift would otherwise select the text between two clicks.
document.addEventListener("mousedown", (event) => event.shiftKey && event.preventDefault());
document.addEventListener("keydown", (event) => event.key === "Escape" && select([], null));
addEventListener("popstate", () => light(null));

/** Opens every stage between bytecode and machine code, or only the last graph. @param {boolean} areAllOpen */
function arrange(areAllOpen) {
  const stages = all(".ssa:not(.empty), .lir:not(.empty), .calls:not(.empty)");
  const last = all(".ssa:not(.empty)").at(-1);
  for (const column of stages) column.classList.toggle("open", areAllOpen || column === last);
  openColumns().forEach(prepare);
  light(null);
}

/** The class of the body follows the checkbox. @param {string} id @param {(isOn: boolean) => void} apply */
function setting(id, apply) {
  const update = () => apply(document.body.classList.toggle(id, all(`#${id}:checked`).length > 0));
  all(`#${id}`)[0].addEventListener("change", update);
  update();
}

setting("passes", arrange);
setting("details", () => openColumns().forEach(drawEdges));
