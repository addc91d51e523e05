// The reader's entries: kept in the browser as they are typed, and saved as a CSV.
const report = JSON.parse(document.getElementById("data").textContent);
{
  const cards = [...document.querySelectorAll(".card")];
  const fields = (card) => Object.fromEntries([...card.querySelectorAll("[name]")].map((field) => [field.name, field]));
  const slot = (card) => `${report.store}:${card.dataset.cluster}`;
  const read = (card) => {
    const { accept, label, note } = fields(card);
    return { accept: accept.checked, label: label.value.trim(), note: note.value.trim() };
  };
  const reviewed = () => cards.filter((card) => Object.values(read(card)).some(Boolean));
  let isAtRisk = false;

  function withStorage(action) {
    try {
      action(localStorage);
      return true;
    } catch {
      document.getElementById("no-storage").hidden = false;
      return false;
    }
  }

  function show() {
    for (const card of cards) card.classList.toggle("done", read(card).accept || read(card).label !== "");
    document.getElementById("progress").textContent = `${reviewed().length} of ${cards.length} reviewed`;
  }

  function restore() {
    withStorage((storage) => {
      for (const card of cards) {
        const kept = JSON.parse(storage.getItem(slot(card))) ?? { accept: false, label: "", note: "" };
        const { accept, label, note } = fields(card);
        [accept.checked, label.value, note.value] = [kept.accept, kept.label, kept.note];
      }
    });
    show();
  }

  for (const card of cards) {
    card.addEventListener("input", ({ target }) => {
      const { accept, label } = fields(card);
      if (target === accept && accept.checked) label.value = "";
      if (label.value.trim()) accept.checked = false;
      isAtRisk = !withStorage((storage) => storage.setItem(slot(card), JSON.stringify(read(card))));
      show();
    });
  }

  // The apostrophe keeps a spreadsheet from running text as a formula.
  const quoted = (text) => `"${text.replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;
  const save = document.getElementById("save");
  save.hidden = false;
  save.addEventListener("click", () => {
    const rows = reviewed().map((card) => [card.dataset.cluster, read(card).label, read(card).note, report.clustering]);
    const lines = ["cluster,label,note,clustering", ...rows.map((row) => row.map(quoted).join(","))];
    const file = new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" });
    Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "corrections.csv" }).click();
    isAtRisk = false;
  });
  addEventListener("beforeunload", (event) => isAtRisk && event.preventDefault());
  addEventListener("storage", restore); // The same report may be open in another tab.
  restore();
}
