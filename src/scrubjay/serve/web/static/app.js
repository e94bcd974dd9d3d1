// Every page works without this. It adds search as you type, and a few keys.

const form = document.getElementById("search");
const results = document.getElementById("results");
let asking = new AbortController();

async function search() {
  asking.abort();
  const { signal } = (asking = new AbortController());
  await new Promise((resolve) => setTimeout(resolve, 80));
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  try {
    const response = await fetch(`/app/search?${query}&partial=1`, { signal });
    // A full page shows an error, or the way to sign in again.
    if (!response.ok || response.redirected) return location.assign(`/app/search?${query}`);
    results.innerHTML = await response.text();
    history.replaceState(null, "", `/app/search?${query}`);
  } catch {
    if (!signal.aborted) results.textContent = "The daemon does not answer.";
  }
}
form?.addEventListener("input", search);

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input, textarea, select");
  if (event.key === "/" && !isTyping && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    form ? form.q.focus() : location.assign("/app/search");
  } else if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && isTyping) {
    event.target.form?.requestSubmit();
  } else if (form && ["ArrowDown", "ArrowUp"].includes(event.key)) {
    const stops = [form.q, ...results.querySelectorAll(".lead")];
    if (!stops.includes(event.target)) return;
    event.preventDefault();
    stops[stops.indexOf(event.target) + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
  }
});

// The daemon shows and resolves dates in the zone that this cookie names.
const offset = new Date().toTimeString().replace(/.*GMT(...)(..).*/, "$1:$2");
const zone = encodeURIComponent(`${offset}[${Intl.DateTimeFormat().resolvedOptions().timeZone ?? ""}]`);
for (const path of ["/app", "/wiki"]) document.cookie = `scrubjay-timezone=${zone}; path=${path}; max-age=31536000; samesite=lax`;

// Times are shown in the reader's own format. A date without a time is left alone, as it would shift.
for (const time of document.querySelectorAll("time[datetime*=T]")) {
  const moment = new Date(time.dateTime);
  if (!Number.isNaN(moment.getTime())) time.textContent = moment.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
