// The list of events: its filters, its cards, marks and export.

const BLANK = "data:image/gif;base64,R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==";
const KEPT_THUMBNAILS = 2000;
const list = { matching: [], page: 0, cards: new Map(), drawnAs: "", missing: 0 };
const thumbnails = { known: new Map(), isAsking: false };

// The region or line that the list is narrowed to, or null for the whole picture.
const chosenPlace = () => (view.camera.chosenDrawing?.kind === "ignore" ? null : view.camera.chosenDrawing ?? null);
const listedRegion = () => (chosenPlace()?.kind === "regions" ? chosenPlace() : null);
const marksOf = (event) => view.camera.marks.slice(...[event.time, event.last + 1].map((time) => countBelow(view.camera.markTimes, time)));
const crossingTimes = (days) => days.flatMap((answer) => Object.values(answer.crossings).flat()).sort((a, b) => a - b);
const isInPeriod = (first, last) => !view.period || (first < view.period.stop && last >= view.period.start);

function isInHours(first, last) {
  const { windows } = view.axis; // Starts and stops take turns, so an odd count of them lies before a time within one.
  if (!windows) return true;
  const passed = countBelow(windows, first + 1);
  return passed % 2 === 1 || countBelow(windows, last + 1) > passed;
}

// Return the events of some days that are large enough and in the chosen hours. One that crosses midnight comes once.
function fittingEvents(days) {
  const least = Number(byId("least").value), events = new Map();
  for (const answer of days) {
    for (const event of answer.events) {
      event.day = answer.day;
      if (event.area >= least && isInHours(event.time, event.last)) events.set(event.id, event);
    }
  }
  return [...events.values()];
}

function refreshEvents() {
  const place = chosenPlace(), found = answersFor(listedRegion()), line = place?.kind === "lines" ? answersFor(place) : null;
  const crossings = line && crossingTimes(line.days).filter((time) => isInHours(time, time));
  const events = fittingEvents(found.days).filter((event) => (
    (!line || countBelow(crossings, event.last + 1) > countBelow(crossings, event.time))
    && (!byId("only-marked").checked || marksOf(event).length)
  ));
  if (line) drawTimeline(crossings.map((time) => [time, time]), "crossing", found.days);
  else drawTimeline(events.map((event) => [event.time, event.last]), "event", found.days);
  list.matching = events.filter((event) => isInPeriod(event.time, event.last)).sort(ORDERS[byId("order").value]);
  list.missing = Math.max(found.missing, line?.missing ?? 0);
  const errors = [...new Set([...found.errors, ...(line?.errors ?? [])])], days = view.axis.days.length;
  byId("progress").textContent = list.missing ? `Reading${days > 1 ? `: ${days - list.missing} of ${days} days` : ""}…` : "";
  byId("notices").replaceChildren();
  for (const text of [...errors, ...found.days.flatMap((answer) => answer.notices)]) add(byId("notices"), "p", { class: "notice" }, text);
  byId("empty").hidden = list.matching.length > 0;
  byId("empty").textContent = list.missing ? "Reading the results…" : errors[0] ?? whyEmpty(found.days);
  offerLabels(found.days.flatMap((answer) => answer.labels));
  showPage(Math.min(list.page, Math.max(Math.ceil(list.matching.length / PAGE) - 1, 0)));
}

function whyEmpty(days) {
  if (days.some((answer) => answer.events.length)) return "No event passes the filters.";
  if (!days.some((answer) => answer.observed.length)) return "Nothing was observed in this time, so it is not known whether anything moved.";
  const aside = days.length === 1 && days[0].setAside.length ? ` Set aside: ${days[0].setAside.join("; ")}.` : "";
  return `No events in the time that was observed.${aside}`;
}

function offerLabels(labels) {
  const offered = new Set([...byId("label").options].map((option) => option.value));
  for (const label of new Set(labels)) if (!offered.has(label)) add(byId("label"), "option", { value: label }, label);
  byId("label-choice").hidden = byId("label").options.length === 1;
}

// Cards

const thumbnailKey = (event) => JSON.stringify(withContext({ time: event.peak, box: event.box }));

function showPage(page) {
  const onPage = list.matching.slice(page * PAGE, (page + 1) * PAGE);
  const drawnAs = JSON.stringify([onPage, ignoredAreas(), view.axis.days.length]);
  const kept = drawnAs === list.drawnAs ? [...list.cards.values()] : null, focused = document.activeElement;
  const scrolled = page === list.page ? byId("scroller").scrollTop : 0;
  turnTo(page, list.matching);
  if (!list.matching.length) byId("shown").textContent = "No events";
  list.cards = new Map(onPage.map((event, n) => [event, kept ? byId("cards").appendChild(kept[n]) : addEventCard(event)]));
  Object.assign(list, { page, drawnAs });
  if (kept?.includes(focused.parentElement)) focused.focus({ preventScroll: true });
  byId("scroller").scrollTop = scrolled;
  decorateCards();
  fetchThumbnails();
}

function addEventCard(event) {
  // The year, and for a single day the date, are in the header already.
  const shortened = event.when.replace(view.axis.days.length === 1 ? `${event.day} ` : /^\d{4}-/, "");
  const card = addCard({ ...event, when: shortened, objects: event.labels || event.objects === 1 ? 0 : event.objects });
  card.lastChild.textContent = card.lastChild.textContent.replace(/(?<!·) /g, "\u00a0"); // A narrow card breaks only after a dot.
  card.prepend(add(card, "img", { alt: "", src: thumbnails.known.get(thumbnailKey(event))?.picture ?? BLANK }));
  add(card, "p", { class: "remark" });
  add(card, "button", { "aria-label": `Play the event at ${event.when}` }).addEventListener("click", () => {
    playEvent(event);
    byId("player").scrollIntoView({ block: "nearest" });
    byId("stage").focus({ preventScroll: true });
  });
  return card;
}

function decorateCards() {
  for (const [event, card] of list.cards) {
    const [mark] = marksOf(event);
    card.classList.toggle("marked", Boolean(mark));
    card.setAttribute("aria-current", event.id === player.event?.id);
    card.title = card.querySelector(".remark").textContent = [event.labels, mark?.note].filter(Boolean).join(" · ");
  }
}

// Ask for one picture at a time, and for none while an event is waiting for its first frame.
async function fetchThumbnails() {
  if (thumbnails.isAsking) return;
  thumbnails.isAsking = true;
  while (!isStarting()) {
    const event = [...list.cards.keys()].find((each) => !thumbnails.known.has(thumbnailKey(each)));
    if (!event) break;
    const key = thumbnailKey(event), answer = await send("thumbnail", { time: event.peak, box: event.box }).catch(() => ({}));
    thumbnails.known.set(key, answer);
    if (thumbnails.known.size > KEPT_THUMBNAILS) thumbnails.known.delete(thumbnails.known.keys().next().value);
    for (const [each, card] of list.cards) if (answer.picture && thumbnailKey(each) === key) card.firstChild.src = answer.picture;
  }
  thumbnails.isAsking = false;
}

// Play the next or the previous event of the list, also if the one that is playing has been filtered out of it.
function stepEvent(step) {
  const order = ORDERS[byId("order").value], current = player.event;
  let place = list.matching.findIndex((event) => event.id === current?.id);
  if (!current) place = list.page * PAGE;
  else if (place >= 0) place += step;
  else place = list.matching.filter((event) => order(event, current) < 0).length - (step < 0);
  if (!list.matching[place]) return;
  playEvent(list.matching[place]);
  showPage(Math.floor(place / PAGE));
  if (getComputedStyle(byId("scroller")).overflowY === "auto") list.cards.get(player.event).scrollIntoView({ block: "nearest" });
}

// Marks

let marking = Promise.resolve(); // Changes are sent in turn, so that quick keys cannot overtake each other.

function takeMarks(camera, { marks }) {
  camera.marks = marks.toSorted((a, b) => a.time - b.time);
  camera.markTimes = camera.marks.map((mark) => mark.time);
}

// `noteFor` is given the event's marks, and returns its new note, or null to take its marks away.
function changeMark(noteFor) {
  const { event } = player, { camera } = view;
  if (!event) return;
  marking = marking.then(async () => {
    const change = { camera: camera.key, start: event.time, stop: event.last + 1, peak: event.peak, note: noteFor(marksOf(event)) };
    takeMarks(camera, await send("mark", change));
    refresh();
  }).catch(complain);
}

// One key must not lose a note, and an event may hold the marks of several shorter ones.
function toggleMark() {
  const notes = player.event ? marksOf(player.event).map((mark) => mark.note).filter(Boolean) : [];
  if (notes.length && !confirm(`Take the mark away, and delete ${counted(notes.length, "note")}?\n\n${notes.join("\n")}`)) return;
  changeMark((marks) => (marks.length ? null : ""));
}

function showMark() {
  const [mark] = player.event ? marksOf(player.event) : [];
  byId("mark").disabled = byId("note").disabled = !player.event;
  byId("mark").setAttribute("aria-pressed", Boolean(mark));
  byId("mark").textContent = mark ? "★ Marked" : "☆ Mark";
  if (document.activeElement !== byId("note")) byId("note").value = mark?.note ?? "";
}

// Export

const markedEvents = () => list.matching.filter((event) => marksOf(event).length);

function tellOfExport(text) {
  byId("exporting").textContent = text;
  byId("exporting").hidden = !text;
}

async function showExport() {
  await marking;
  const marked = markedEvents().length;
  byId("export-marked").nextElementSibling.textContent = `Those in the list that are marked: ${counted(marked, "event")}`;
  byId("export-listed").nextElementSibling.textContent = `The whole list: ${counted(list.matching.length, "event")}`;
  byId("export-marked").disabled = !marked;
  byId(marked ? "export-marked" : "export-listed").checked = true;
  tellOfExport("");
  byId("export").showModal();
}

async function download() {
  if (list.missing) return tellOfExport("Some days are still being read. Try again when the timeline is whole.");
  const events = byId("export-marked").checked ? markedEvents() : list.matching, withClips = byId("export-clips").checked;
  const [{ body: { label, drawn } }] = questionsFor(listedRegion());
  tellOfExport(withClips ? "Making the clips…" : "Making the table…");
  byId("download").disabled = true;
  try {
    const asked = { events: Object.fromEntries(events.map((event) => [event.id, event.day])), label, drawn, with_clips: withClips };
    const link = document.createElement("a");
    link.download = `${view.camera.key}-events.${withClips ? "zip" : "csv"}`;
    link.href = URL.createObjectURL(await (await send("export", asked)).blob());
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60e3);
    byId("export").close();
  } catch (error) {
    tellOfExport(sentence(error.message));
  }
  byId("download").disabled = false;
}

byId("previous").addEventListener("click", () => showPage(list.page - 1));
byId("next").addEventListener("click", () => showPage(list.page + 1));
byId("mark").addEventListener("click", toggleMark);
byId("note").addEventListener("change", ({ target: { value } }) => changeMark(() => value));
byId("show-export").addEventListener("click", showExport);
byId("download").addEventListener("click", download);
