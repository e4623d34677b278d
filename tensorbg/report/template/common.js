"use strict";
// What the report shares with the page of `tensorbg view`.
// Names come from files and users, so they are only ever set as text.

const PAGE = 24;
const FULLY = 0.95; // This share of an interval counts as all of it, since files seldom join exactly.
const ORDERS = {
  earliest: (a, b) => a.time - b.time,
  latest: (a, b) => b.time - a.time,
  largest: (a, b) => b.area - a.area,
  longest: (a, b) => b.seconds - a.seconds,
};

const byId = (id) => document.getElementById(id);
const number = new Intl.NumberFormat("en").format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
const twoDigits = (value) => String(value).padStart(2, "0");

function lengthText(seconds) {
  const [size, unit] = seconds < 120 ? [1, "s"] : seconds < 7200 ? [60, "min"] : [3600, "h"];
  return `${Number((seconds / size).toFixed(seconds < 1 ? 2 : 1))} ${unit}`;
}

function add(parent, tag, attributes = {}, text = "") {
  const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const child = parent.appendChild(document.createElementNS(space, tag));
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return child;
}

function addTicks(chart, ticks, y) {
  let free = 0;
  for (const [x, label] of ticks) {
    const width = 7.5 * label.length;
    if (x < free || x + width > chart.closest("svg").clientWidth) continue;
    add(chart, "line", { x1: x, x2: x, y1: y, y2: y + 16 });
    add(chart, "text", { x: x + 4, y: y + 16 }, label);
    free = x + width + 12;
  }
}

// `observed` is a share of the bar's time, and `filled` a share of its height.
function addBar(chart, box, observed, filled) {
  if (observed) add(chart, "rect", { ...box, class: "still" });
  if (observed < FULLY) add(chart, "rect", { ...box, class: observed ? "unseen partly" : "unseen" });
  if (filled) {
    const height = Math.max(box.height * filled, 2), width = box.width - (box.width > 5);
    add(chart, "rect", { ...box, y: box.height - height, height, width, class: "moved" });
  }
}

// Add the card of an event to the list, and return it.
function addCard(event) {
  const card = add(byId("cards"), "li");
  add(card, "p", { class: "when" }, event.when);
  add(card, "p", {}, `${lengthText(event.seconds)} · ${number(event.area)} px`
    + (event.objects ? ` · ${counted(event.objects, "object")}` : ""));
  return card;
}

// Empty the list, set its pager to a page, and return the events that belong on that page.
function turnTo(page, events) {
  const count = events.length, first = page * PAGE, stop = Math.min(first + PAGE, count);
  byId("cards").replaceChildren();
  byId("shown").textContent = count ? `${number(first + 1)}–${number(stop)} of ${number(count)}` : "No event matches.";
  byId("previous").disabled = page === 0;
  byId("next").disabled = stop === count;
  return events.slice(first, stop);
}
