// The controls that open another page or ask the app.
(() => {
  const on = (selector, type, handle) =>
    document.querySelectorAll(selector).forEach((node) => node.addEventListener(type, (event) => handle(node, event)));

  on("select[data-go]", "change", (select) => location.assign(select.value));

  on("#pair", "change", (form) => {
    const pair = [...form.querySelectorAll("select")].sort((a, b) => a.selectedIndex - b.selectedIndex);
    location.assign(`${form.dataset.folder}${pair.map((select) => select.value).join("--")}.html`);
  });
  addEventListener("pageshow", () => document.getElementById("pair")?.reset());

  // Gradio's queue: a call gives an id, and the id gives a stream of events that ends with the answer.
  async function call(name, text) {
    const address = `gradio_api/call/${name}`;
    const headers = { "Content-Type": "application/json" };
    const sent = await fetch(address, { method: "POST", headers, body: JSON.stringify({ data: [text] }) });
    const events = await (await fetch(`${address}/${(await sent.json()).event_id}`)).text();
    return JSON.parse(events.match(/^event: complete\ndata: (.*)$/m)[1])[0];
  }

  let latest;
  async function show(asked) {
    const answer = document.getElementById("answer");
    answer.setAttribute("aria-busy", "true");
    latest = asked;
    const html = await asked.catch(() => '<p class="notice bad">The board did not answer. Try again.</p>');
    if (latest !== asked) return;
    answer.innerHTML = html; // made by the templates, which escape all that they are given
    answer.setAttribute("aria-busy", "false");
  }

  on("#play", "submit", (form, event) => {
    event.preventDefault();
    show(call("play", form.elements.sentence.value.toWellFormed()));
  });
  on("#sentence", "keydown", (box, event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    box.form.requestSubmit();
  });
  on("[data-sample]", "click", (button) => {
    button.form.elements.sentence.value = button.dataset.sample;
    button.form.requestSubmit();
  });

  // One byte over the limit is enough for the app to refuse a file, however large it is.
  async function review(file, limit) {
    const bytes = new Uint8Array(await file.slice(0, limit + 1).arrayBuffer());
    return call("review", btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")));
  }
  on("#upload", "change", (input) => {
    if (input.files.length) show(review(input.files[0], Number(input.dataset.limit)));
    input.value = ""; // so that the same file can be chosen again after an edit
  });

  // The content notice is asked once in a tab. No link can skip it.
  on("#content", "toggle", (gate) => sessionStorage.setItem("examples", gate.open));
  document.getElementById("content")?.toggleAttribute("open", sessionStorage.getItem("examples") === "true");
})();
