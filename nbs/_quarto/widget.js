// Plays a recording made by recording.py. It calculates nothing: each picture was drawn by the Python widget.
async function playWidget(id, packed) {
  const bytes = Uint8Array.from(atob(packed), character => character.charCodeAt(0));
  const unzipped = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const {controls, tree, tags, pictures} = await new Response(unzipped).json();
  const root = document.getElementById(id), picture = root.querySelector(".widget-picture");
  const make = (tag, properties, ...children) => {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  };

  // For each kind of control: its elements, and a function that shows a node of the tree with one stop chosen.
  const kinds = {
    slider(label, choose) {
      const input = make("input", {type: "range", ariaLabel: label, oninput: () => choose(+input.value)});
      const output = make("output");
      return [make("label", {}, label, input, output), (node, at) => {
        input.max = node.stops.length - 1;
        input.value = at;
        input.ariaValueText = output.value = node.labels[at];
      }];
    },
    menu(label, choose) {
      const select = make("select", {ariaLabel: label, onchange: () => choose(select.selectedIndex)});
      return [make("label", {}, label, select), (node, at) => {
        select.replaceChildren(...node.labels.map(text => new Option(text)));
        select.selectedIndex = at;
      }];
    },
    box(label, choose) {
      const input = make("input", {type: "checkbox"});
      return [make("label", {}, input, label), (node, at) => {
        input.checked = node.stops[at];
        input.disabled = node.stops.length < 2;
        input.onchange = () => choose(1 - at);
      }];
    },
    boxes(label, choose) {
      const group = make("div", {className: "widget-boxes", role: "group", ariaLabel: label});
      return [group, (node, at) => {
        const inputs = () => [...group.querySelectorAll("input")], focused = inputs().indexOf(document.activeElement);
        const ticked = node.stops[at], recorded = node.stops.map(String);
        group.replaceChildren(`${label}:`, ...node.labels.map((text, k) => {
          const checked = ticked.includes(k);
          const toggled = checked ? ticked.filter(j => j != k) : [...ticked, k].sort((a, b) => a - b);
          const to = recorded.indexOf(String(toggled)), disabled = to < 0;
          const input = make("input", {type: "checkbox", checked, disabled, onchange: () => choose(to)});
          return make("label", {title: disabled ? "Untick another box first, or use the notebook." : ""}, input, text);
        }));
        inputs()[focused]?.focus();
      }];
    },
  };

  // A control stays where it is when another moves, unless it now runs over other values.
  function follow(node, before) {
    if (node.range !== before?.node.range) return node.start;
    const stop = before.node.stops[before.at], same = node.stops.map(String).indexOf(String(stop));
    if (same >= 0 || Array.isArray(stop)) return same >= 0 ? same : node.start;
    const distances = node.stops.map(other => Math.abs(other - stop));
    return distances.indexOf(Math.min(...distances));
  }

  // A drawing shrinks a little to share a row. On a phone it shrinks while it can still be read, and then scrolls.
  function fit(svg) {
    const width = svg.width.baseVal.value, height = svg.height.baseVal.value;
    if (!svg.hasAttribute("viewBox")) svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    Object.assign(svg.style, {maxWidth: "100%", minWidth: `${0.6 * width}px`, height: "auto"});
    Object.assign(svg.parentElement.style, {flex: `1 1 ${0.8 * width}px`, maxWidth: `min(100%, ${width}px)`});
  }

  const path = [];
  function show(moved, to) {
    let node = tree;
    updates.forEach((update, level) => {
      const at = level == moved ? to : follow(node, path[level]);
      if (level == moved || node != path[level]?.node) update(node, at);
      path[level] = {node, at};
      node = node.next[at];
    });
    let tag = 0;
    picture.innerHTML = pictures[node].map(step => tags[tag += step]).join("");
    picture.querySelectorAll("div > svg[width][height]").forEach(fit);
  }

  const updates = controls.map(({label, kind}, level) => {
    const [element, update] = kinds[kind](label, to => show(level, to));
    root.querySelector(".widget-controls").append(element);
    return update;
  });
  show();
}
