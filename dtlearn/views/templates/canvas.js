{% include "viewer.js" %}

export default {
  async render({model: frame, el}) {
    const model = await frame.widget_manager.get_model(frame.get("canvas_id")), state = {};
    let viewer;
    function draw() {
      viewer = view(el, model.get("svg"), state, node => model.send({unfold: node}));
      viewer.select(model.get("node"));
    }
    model.on("change:svg", () => { draw(); viewer.unfold(model.get("unfolded")); }, el);
    model.on("change:node", () => viewer.select(model.get("node")), el);
    el.classList.add("dt-canvas");
    el.onclick = event => {
      const card = event.target.closest(".dt-node");
      if (card) model.set("node", +card.dataset.node), model.save_changes();
    };
    function enter({key, isComposing, target}) {
      const ours = target.closest?.(".dt-threshold")?.closest(".dt-editor")?.contains(el);
      if (key == "Enter" && !isComposing && ours) model.send({enter: target.value});
    }
    document.addEventListener("keydown", enter, true);
    draw();
    return () => { model.off(null, null, el); document.removeEventListener("keydown", enter, true); };
  },
};
