// The timeline: a bar for each interval, with the gaps in the footage and the marks.

const BARS_HEIGHT = 56, MARKS_HEIGHT = 8;
let dragStart = null; // the bar at which a drag across the timeline began

const barAt = (time) => Math.min(Math.max(countBelow(view.axis.edges, time + 1) - 1, 0), view.axis.labels.length - 1);
const barWidth = () => byId("timeline").clientWidth / view.axis.labels.length;

function placeOf(time) {
  const { edges } = view.axis, bar = barAt(time);
  return (bar + (time - edges[bar]) / Math.max(edges[bar + 1] - edges[bar], 1)) * barWidth();
}

// Return the share of each bar that some pairs of a start and a stop cover.
function sharesCovered(spans) {
  const { edges, labels } = view.axis, shares = labels.map(() => 0);
  for (const [start, stop] of spans) {
    for (let bar = barAt(start); bar <= barAt(stop); bar++) {
      const covered = Math.min(stop, edges[bar + 1]) - Math.max(start, edges[bar]);
      shares[bar] += Math.max(covered, 0) / Math.max(edges[bar + 1] - edges[bar], 1);
    }
  }
  return shares;
}

// `spans` are the first and last times of the things to count, and `answered` the days whose events are known.
function drawTimeline(spans, noun, answered) {
  const { days, times, labels, ticks, interval, clock } = view.axis, chart = byId("timeline"), step = barWidth();
  const counts = labels.map(() => 0), observed = sharesCovered(answered.flatMap((answer) => answer.observed));
  const known = sharesCovered(answered.map((answer) => times[days.indexOf(answer.day)]));
  for (const [first, last] of spans) for (let bar = barAt(first); bar <= barAt(last); bar++) counts[bar]++;
  const most = largest(counts);
  byId("caption").textContent = `${sentence(noun).slice(0, -1)}s in each ${interval}${most ? `, up to ${number(most)}` : ""} · ${clock}`;
  chart.replaceChildren();
  const bars = add(chart, "g", { transform: `translate(0 ${MARKS_HEIGHT})` });
  labels.forEach((label, bar) => {
    const box = { x: bar * step, width: step, y: 0, height: BARS_HEIGHT };
    if (!known[bar]) return void add(bars, "rect", { ...box, class: "pending" });
    addBar(bars, box, observed[bar], most && counts[bar] / most);
    const text = `${label}: ${observed[bar] ? counted(counts[bar], noun) : "not observed"}`;
    add(add(bars, "rect", { ...box, class: "target" }), "title", {}, text);
  });
  addTicks(bars, ticks.map(([bar, label]) => [bar * step, label]), BARS_HEIGHT);
  add(chart, "g", { id: "over-bars" });
  drawOverBars();
}

// Draw the chosen period, the marks, and the place of the event that is playing.
function drawOverBars(period = view.period) {
  const layer = byId("over-bars"), box = { y: MARKS_HEIGHT, height: BARS_HEIGHT };
  if (!layer || !view.axis) return;
  const isShown = (time) => time >= view.axis.edges[0] && time <= view.axis.edges.at(-1);
  layer.replaceChildren();
  if (period) {
    const right = placeOf(period.stop);
    add(layer, "rect", { ...box, class: "shade", width: placeOf(period.start) });
    add(layer, "rect", { ...box, class: "shade", x: right, width: Math.max(byId("timeline").clientWidth - right, 0) });
  }
  for (const time of view.camera.markTimes.filter(isShown)) add(layer, "circle", { class: "marked", cx: placeOf(time), cy: 3.5, r: 3.5 });
  if (player.event && isShown(player.event.time)) add(layer, "rect", { ...box, class: "now", x: placeOf(player.event.time) - 1, width: 2 });
}

function barUnder(pointer) {
  const bar = Math.floor((pointer.clientX - byId("timeline").getBoundingClientRect().left) / barWidth());
  return Math.min(Math.max(bar, 0), view.axis.labels.length - 1);
}

function draggedPeriod(pointer) {
  const { edges, labels, interval } = view.axis, [first, last] = [dragStart, barUnder(pointer)].sort((a, b) => a - b);
  const length = first === last ? interval : lengthText((edges[last + 1] - edges[first]) / 1000);
  return { start: edges[first], stop: edges[last + 1], label: `${length} from ${labels[first].replace(/^\d{4}-/, "")}` };
}

function choosePeriod(period) {
  view.period = period;
  byId("period").hidden = !period;
  byId("period").textContent = period ? `${period.label} ×` : "";
  refilter();
}

byId("timeline").addEventListener("pointerdown", (pointer) => {
  if (!view.axis || pointer.button) return;
  dragStart = barUnder(pointer);
  byId("timeline").setPointerCapture(pointer.pointerId);
});
byId("timeline").addEventListener("pointermove", (pointer) => dragStart !== null && drawOverBars(draggedPeriod(pointer)));
byId("timeline").addEventListener("pointerup", (pointer) => {
  if (dragStart === null) return;
  const period = draggedPeriod(pointer);
  dragStart = null;
  choosePeriod(period.label === view.period?.label ? null : period);
});
byId("timeline").addEventListener("pointercancel", () => { dragStart = null; drawOverBars(); });
byId("period").addEventListener("click", () => choosePeriod(null));
