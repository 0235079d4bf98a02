// Runs in the page of Inspected.caller: clicks as a user would, and replaces the page with the lines that lit up.

const seen = [];

function record(step) {
  for (const line of document.querySelectorAll("p[data-lit]:not(.user)")) {
    const stage = line.closest("article").querySelector("h2").firstChild.textContent.trim();
    seen.push(`${step} | ${stage} | ${line.textContent}`);
  }
}

function bytecode(text) {
  return [...document.querySelectorAll(".bytecode p")].findLast((line) => line.textContent.includes(text));
}

bytecode("invokestatic Inspected.twice").click();
record("call");
document.querySelector('.bytecode [data-at="1:2"] .name').click();
record("value");
document.dispatchEvent(new KeyboardEvent("keydown", { key: "Escape" }));
record("cleared");
document.documentElement.textContent = seen.join("\n");
