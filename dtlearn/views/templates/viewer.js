{# `place` repeats that of views/layout.py. The viewer's notebook says what `view` does. #}
const GAP = {{ GAP }}, GUTTER = {{ GUTTER }}, MARGIN = {{ MARGIN }};
function place(root, down, top) {
  const kids = c => c.open ? c.children : [], most = (list, f) => list.reduce((m, c, i) => Math.max(m, f(c, i)), -1e9);
  const levels = [];
  for (let level = [root]; level.length; level = level.flatMap(kids)) levels.push(level);
  for (const c of levels.flat().reverse()) {
    let near = [], far = [], at = 0;
    for (const k of kids(c)) {
      const both = Math.min(far.length, k.near.length);
      at = k.shift = both ? most(far.slice(0, both), (v, i) => v - k.near[i]) + GAP : 0;
      near = near.concat(k.near.slice(both).map(v => v + at));
      far = k.far.map(v => v + at).concat(far.slice(both));
    }
    for (const k of kids(c)) k.shift -= at / 2;
    const half = (down ? c.width : c.height) / 2;
    c.near = [down ? -half : -half - c.caption, ...near.map(v => v - at / 2)];
    c.far = [half, ...far.map(v => v - at / 2)];
  }
  root.across = MARGIN + most(root.near, v => -v);
  let end = MARGIN - GUTTER;
  for (const level of levels) {
    const last = end, start = end + GUTTER + (down ? most(level, c => c.caption) : 0);
    end = start + most(level, c => down ? c.height : c.width);
    for (const c of level) {
      if (c.parent) c.across = c.parent.across + c.shift;
      [c.x, c.y] = down ? [c.across - c.width / 2, top + start] : [start, top + c.across - c.height / 2];
      c.leave = start + (down ? c.height : c.width);
      if (!c.parent) continue;
      const a = c.parent.across, b = c.across, bend = last + GUTTER / 2;
      const p = (u, v) => down ? [u, top + v] : [v, top + u];
      c.course = `M${p(a, c.parent.leave)} L${p(a, last)} C${p(a, bend)} ${p(b, bend)} ${p(b, last + GUTTER)}`
        + ` L${p(b, down ? start - c.caption : start)}`;
    }
  }
  const breadth = root.across + most(root.far, v => v) + MARGIN;
  return [new Set(levels.flat()), down ? breadth : end + MARGIN, top + (down ? end + MARGIN : breadth)];
}

function view(host, markup, state = {}, fetch = null) {
  host.classList.add("tex2jax_ignore", "mathjax_ignore");  // or two dollar signs would make a formula
  host.innerHTML = `<div class="dt-tools" style="font:12px sans-serif;margin-bottom:4px"></div>
    <div class="dt-window" style="overflow:auto;max-height:80vh">${markup}</div>`;
  const [tools, frame] = host.children, svg = frame.firstElementChild, cards = new Map();
  const [paper, ink] = [svg.querySelector("rect"), svg.querySelector("text")].map(e => e.getAttribute("fill"));
  const edges = new Map([...svg.querySelectorAll("[data-edge]")].map(e => [e.dataset.edge, e]));
  for (const g of svg.querySelectorAll(".dt-node")) {
    const [up, width, height, caption, leaves] = g.dataset.card.split(" ").map(Number), parent = cards.get(up);
    const node = +g.dataset.node, edge = edges.get(g.dataset.node);
    const card = {g, node, edge, parent, width, height, caption, leaves, children: []};
    cards.set(node, card);
    parent?.children.push(card);
    card.key = parent ? `${parent.key} ${parent.children.length}` : "";
    if (parent) parent.open = state.open?.get(parent.key) ?? !g.hasAttribute("display");
  }
  const inner = [...cards.values()].filter(c => c.children.length);
  let shown, width, height, scale = state.scale ?? 1, inSight = cards.get(0), dragged = 0;
  function zoom(to) {
    const change = Math.min(Math.max(to, 0.01), 4) / scale;
    const x = frame.scrollLeft + frame.clientWidth / 2, y = frame.scrollTop + frame.clientHeight / 2;
    scale *= change;
    svg.style.cssText = `display:block;max-width:none;width:${width * scale}px;height:${height * scale}px`;
    frame.scrollTo(x * change - frame.clientWidth / 2, y * change - frame.clientHeight / 2);
    const all = (cards.get(0).leaves || 1), folded = all - [...shown].filter(c => !c.leaves).length;
    const size = `${all} ${all > 1 ? "leaves" : "leaf"}${folded ? `, ${folded} folded away` : ""}`;
    status.textContent = `${size} · ${Math.round(100 * scale)}%`;
  }
  function redraw(anchor = cards.get(0)) {
    const {x, y} = anchor;
    state.open = new Map(inner.map(c => [c.key, c.open]));
    [shown, width, height] = place(cards.get(0), svg.dataset.direction == "down", +svg.dataset.top);
    svg.setAttribute("viewBox", `0 0 ${width = Math.max(width, svg.dataset.legendWidth)} ${height}`);
    for (const c of cards.values()) {
      for (const e of [c.g, c.edge]) e?.setAttribute("display", shown.has(c) ? "inline" : "none");
      if (!shown.has(c)) continue;
      c.g.setAttribute("transform", `translate(${c.x} ${c.y})`);
      c.edge?.setAttribute("d", c.course);
      if (!c.tag) continue;
      const text = c.open ? "−" : `+${c.leaves} leaves`, w = 6 * text.length + 10;
      c.tag.setAttribute("aria-expanded", !!c.open);
      c.tag.innerHTML = `<rect x="${(c.width - w) / 2}" y="${c.height - 5}" width="${w}" height="13" rx="6.5"
        fill="${paper}" stroke="${ink}"/><text x="${c.width / 2}" y="${c.height + 5}" font-size="10"
        fill="${ink}">${text}</text>`;
    }
    const left = frame.scrollLeft, top = frame.scrollTop;
    zoom(scale);
    if (x != null) frame.scrollTo(left + (anchor.x - x) * scale, top + (anchor.y - y) * scale);
  }
  function reveal(c) {
    const x = (c.x + c.width / 2) * scale, y = (c.y + c.height / 2) * scale;
    const centre = (at, from, room, size) => at - size < from || at + size > from + room ? at - room / 2 : from;
    frame.scrollTo(centre(x, frame.scrollLeft, frame.clientWidth, c.width * scale / 2),
      centre(y, frame.scrollTop, frame.clientHeight, c.height * scale));
  }
  for (const c of fetch ? [...cards.values()].filter(c => c.leaves) : inner) {
    c.g.querySelector(".dt-folded")?.remove();
    c.g.insertAdjacentHTML("beforeend", `<g class="dt-fold" cursor="pointer" role="button" tabindex="0"></g>`);
    c.tag = c.g.lastChild;
    c.tag.onclick = event => {
      event.stopPropagation();
      if (!c.children.length) return fetch(c.node);
      c.open = !c.open;
      redraw(c);
    };
    c.tag.onkeydown = event => event.key == "Enter" && c.tag.onclick(event);
  }
  const openTo = open => () => { inner.forEach(c => c.open = open || !c.parent); redraw(); reveal(cards.get(0)); };
  const unsent = c => c.leaves && !c.children.length;
  const fit = () => Math.min(1, (frame.clientWidth - 18) / width, (frame.clientHeight - 2) / height);
  const keep = to => { zoom(to); state.scale = scale; };
  const actions = {
    "Zoom in": () => keep(scale * 1.25), "Zoom out": () => keep(scale / 1.25),
    "Fit": () => { zoom(1); keep(fit()); }, "100%": () => keep(1),
    "Unfold all": () => { openTo(true)(); if ([...shown].some(unsent)) fetch?.(null); },
    "Fold all": openTo(false),
  };
  for (const [textContent, onclick] of Object.entries(actions)) {
    const button = tools.appendChild(Object.assign(document.createElement("button"), {textContent, onclick}));
    button.style.cssText = "font:inherit;color:inherit;background:none;border:1px solid #8886;border-radius:4px;"
      + "margin-right:4px;padding:1px 7px;cursor:pointer";
  }
  const status = tools.appendChild(document.createElement("span"));
  frame.onwheel = event => event.ctrlKey && (event.preventDefault(), keep(scale * 0.998 ** event.deltaY));
  frame.onpointerdown = () => dragged = 0;
  frame.onpointermove = event => {
    if (event.buttons != 1 || event.pointerType != "mouse" || !event.target.closest("svg")) return;
    dragged += Math.hypot(event.movementX, event.movementY);
    frame.scrollBy(-event.movementX, -event.movementY);
  };
  frame.addEventListener("click", event => dragged > 5 && event.stopPropagation(), {capture: true});
  frame.style.userSelect = "none";
  redraw();
  new ResizeObserver((_, observer) => {  // the room is known only once the drawing is on the page
    if (!frame.clientWidth) return;
    observer.disconnect();
    zoom(state.scale ?? Math.min(1, Math.max(0.7, (frame.clientWidth - 18) / width)));
    frame.scrollTo(...state.scroll ?? [0, 0]);
    frame.onscroll = () => state.scroll = [frame.scrollLeft, frame.scrollTop];
    reveal(inSight);
  }).observe(frame);
  svg.role = "group";
  function bringIntoSight(card = inSight) {
    for (let c = card.parent; c; c = c.parent) c.open = true;
    redraw();
    reveal(inSight = card);
  }
  return {
    select(node) {
      for (const [number, c] of cards) c.g.classList.toggle("dt-selected", number == node);
      bringIntoSight(cards.get(node));
    },
    unfold(nodes) {
      for (const node of nodes) if (cards.get(node)?.children.length) cards.get(node).open = true;
      const first = cards.get(nodes[0]);
      bringIntoSight(first?.children[first.children.length >> 1] ?? first);
    },
  };
}
