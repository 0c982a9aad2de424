// The page: its two views, and taking in files.
import { ask, toast } from "./api.js";
import { byId, sentence } from "./dom.js";
import { Live } from "./live.js";
import { Workspace } from "./workspace.js";

const ready = ask("api/info").then(start);
ready.catch((error) => toast(sentence(error.message)));

function start(info) {
  const live = info.cameras && new Live();
  const route = () => {
    const showsCameras = Boolean(live) && location.hash !== "#photos";
    byId("camera-view").hidden = !showsCameras;
    byId("photo-view").hidden = showsCameras;
    byId("to-cameras").setAttribute("aria-current", showsCameras && "page");
    byId("to-photos").setAttribute("aria-current", !showsCameras && "page");
  };
  byId("to-cameras").hidden = byId("to-photos").hidden = !live;
  addEventListener("hashchange", route);
  route();
  return { workspace: new Workspace(info), route, live };
}

async function take(fileList) {
  const files = [...fileList];
  if (!files.length) return;
  const { workspace, route, live } = await ready;
  if (live) location.hash = "#photos";
  route();
  workspace.add(files);
}

const picker = byId("files");
byId("choose").onclick = byId("add").onclick = () => picker.click();
picker.onchange = () => {
  take(picker.files);
  picker.value = "";
};
addEventListener("paste", (event) => take(event.clipboardData.files));
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.toggle("dragging", event.dataTransfer.types.includes("Files"));
});
addEventListener("dragleave", (event) => event.relatedTarget || document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  take(event.dataTransfer.files);
});
