// The report's charts and its list of events. This follows common.js.

const MOST_ROWS = 31; // With more days than this, the days run across the chart instead of down it.
const data = JSON.parse(byId("data").textContent);
const events = data.events.map(([id, series, time, when, seconds, area, objects, file, position, picture]) => (
  { id, series, time, when, seconds, area, objects, file, position, picture }
));
const names = data.series.map(([camera, region]) => (region === "all" ? camera : `${camera} · ${region}`));
const list = { matching: [], page: 0, period: null };

// Charts

function told(series, n) {
  if (!series.observed[n]) return "not observed";
  const seen = `${lengthText(series.observed[n])} observed`;
  if (!series.active[n]) return `nothing moved in ${seen}`;
  return `movement for ${lengthText(series.active[n])} of ${seen}; ${counted(series.events[n], "event")} began`;
}

function addTarget(chart, box, series, n, period) {
  const target = add(chart, "rect", { ...box, class: series.active[n] ? "target choice" : "target" });
  add(target, "title", {}, `${period.label}: ${told(series, n)}`);
  if (series.active[n]) target.addEventListener("click", () => choosePeriod(period));
}

function drawCounts(parent, { title, counts, shares }) {
  const { labels, ticks } = data.counts, height = 60;
  const most = largest(data.counts.series.map((series) => largest(series.counts))), total = counts.reduce((a, b) => a + b);
  const summary = total ? `${number(total)} in all, tallest bar ${number(largest(counts))}` : "none";
  add(add(parent, "h3", {}, `${title} `), "span", {}, largest(shares) ? summary : "not observed");
  const chart = add(parent, "svg", { class: "chart", height: height + 20, role: "img", "aria-label": "Counts" });
  const step = chart.clientWidth / labels.length;
  labels.forEach((label, n) => {
    const box = { x: n * step, width: step, y: 0, height };
    addBar(chart, box, shares[n], counts[n] / most);
    add(add(chart, "rect", { ...box, class: "target" }), "title", {}, `${label}: ${shares[n] ? counts[n] : "not observed"}`);
  });
  addTicks(chart, ticks.map(([n, label]) => [n * step, label]), height);
}

function drawBars(parent, series, index) {
  const { edges, labels, ticks } = data.timeline;
  const most = largest(series.active), height = names.length > 1 ? 60 : 96;
  const heading = add(parent, "h3", {}, `${names[index]} `);
  add(heading, "span", {}, most ? `tallest bar ${lengthText(most)}` : "");
  const chart = add(parent, "svg", { class: "chart", height: height + 20, role: "img", "aria-label": "Activity" });
  const step = chart.clientWidth / labels.length;
  labels.forEach((label, n) => {
    const box = { x: n * step, width: step, y: 0, height }, [start, stop] = [edges[n], edges[n + 1]];
    addBar(chart, box, (1000 * series.observed[n]) / Math.max(stop - start, 1), series.active[n] / most);
    const holds = (event) => event.time < stop && event.time + 1000 * event.seconds > start;
    addTarget(chart, box, series, n, { label, index, holds });
  });
  addTicks(chart, ticks.map(([n, label]) => [n * step, label]), height);
}

function hourGrid(parent) {
  const { days, weekdays } = data.hours, across = days.length > MOST_ROWS;
  const [columns, rows, left, height] = across ? [days.length, 24, 42, 11] : [24, days.length, 76, 20];
  const chart = add(parent, "svg", { class: "chart", height: rows * height + 20, role: "img", "aria-label": "Hours" });
  const width = Math.max(chart.clientWidth - left, 0) / columns;
  const dayLabels = days.map((day, n) => [n, across ? day : `${weekdays[n]} ${day.slice(5)}`]);
  const hourLabels = [0, 3, 6, 9, 12, 15, 18, 21].map((hour) => [hour, `${twoDigits(hour)}:00`]);
  const firsts = dayLabels.filter(([n, day]) => (days.length > 90 ? day.endsWith("-01") : n % 7 === 0));
  const [below, beside] = across ? [firsts, hourLabels] : [hourLabels, dayLabels];
  for (const [n, label] of beside) add(chart, "text", { x: 0, y: (n + 0.5) * height + 4 }, label);
  addTicks(chart, below.map(([n, label]) => [left + n * width, label]), rows * height);
  const gap = width > 8 ? 2 : 0;
  const boxOf = (day, hour) => (
    { x: left + (across ? day : hour) * width, y: (across ? hour : day) * height, width: width - gap, height: height - gap }
  );
  return { chart, boxOf };
}

function drawHours() {
  const index = Number(byId("hours-series").value), series = data.hours.series[index], most = largest(series.active);
  byId("hours").replaceChildren();
  byId("hours-most").textContent = most ? `movement, up to ${lengthText(most)} in an hour` : "movement";
  const { chart, boxOf } = hourGrid(byId("hours"));
  series.observed.forEach((observed, n) => {
    const day = Math.floor(n / 24), box = boxOf(day, n % 24), hour = `${data.hours.days[day]} ${twoDigits(n % 24)}:`;
    add(chart, "rect", { ...box, class: observed ? "still" : "unseen" });
    if (series.active[n]) add(chart, "rect", { ...box, class: "moved", "fill-opacity": 0.2 + (0.8 * series.active[n]) / most });
    const start = Date.parse(`${hour.replace(" ", "T")}00Z`);
    addTarget(chart, box, series, n, { label: `${hour}00`, index, holds: (event) => touchesHour(event, start) });
  });
}

// Compare times as the page prints them, so that the camera's time zone plays no part.
function touchesHour(event, start) {
  const clock = Date.parse(`${event.when.replace(" ", "T")}Z`);
  return clock < start + 3600e3 && clock + 1000 * event.seconds > start;
}

function drawCharts() {
  byId("timeline").replaceChildren();
  data.timeline.series.forEach((series, index) => drawBars(byId("timeline"), series, index));
  byId("count-bars")?.replaceChildren();
  data.counts?.series.forEach((series) => drawCounts(byId("count-bars"), series));
  if (data.hours) drawHours();
}

// Events

function choosePeriod(period) {
  list.period = period;
  byId("period").hidden = !period;
  if (period) {
    byId("period").textContent = `${period.label} ×`;
    byId("series").value = period.index;
    byId("events").scrollIntoView();
  }
  filterEvents();
}

function filterEvents() {
  const series = byId("series").value, least = Number(byId("least").value), text = byId("find").value.trim().toLowerCase();
  list.matching = events.filter((event) => (
    (series === "" || event.series === Number(series)) && event.seconds >= least
    && (!list.period || list.period.holds(event))
    && (!text || `${event.when} ${event.id} ${event.file}`.toLowerCase().includes(text))
  )).sort(ORDERS[byId("order").value]);
  showPage(0);
}

function showPage(page) {
  list.page = page;
  for (const event of turnTo(page, list.matching)) {
    const card = addCard(event), aside = (text) => add(card, "p", { class: "quiet", title: text }, text);
    if (event.picture) card.prepend(add(card, "img", { src: event.picture, alt: "The event at its largest" }));
    if (names.length > 1) add(card, "p", {}, names[event.series]);
    if (event.file) aside(`${event.position} in ${event.file}`);
    aside(event.id);
  }
}

for (const select of [byId("series"), byId("hours-series")].filter(Boolean)) {
  names.forEach((name, index) => add(select, "option", { value: index }, name));
}
if (events.length) {
  for (const id of ["series", "order", "least", "find"]) byId(id).addEventListener("input", filterEvents);
  byId("previous").addEventListener("click", () => showPage(list.page - 1));
  byId("next").addEventListener("click", () => showPage(list.page + 1));
  byId("period").addEventListener("click", () => choosePeriod(null));
  filterEvents();
}
if (data.timeline) {
  let drawn = byId("timeline").clientWidth, timer;
  drawCharts();
  byId("hours-series")?.addEventListener("input", drawHours);
  addEventListener("resize", () => {
    clearTimeout(timer);
    timer = setTimeout(() => {
      const width = byId("timeline").clientWidth;
      if (width !== drawn) drawCharts();
      drawn = width;
    }, 150);
  });
}
