"use strict";

for (const button of document.querySelectorAll(".copy")) {
  let reset;
  button.addEventListener("click", async () => {
    const yaml = button.parentElement.querySelector("pre");
    yaml.parentElement.open = true;
    getSelection().selectAllChildren(yaml);
    try {
      await navigator.clipboard.writeText(yaml.textContent + "\n");
      button.textContent = "Copied";
    } catch {
      // A page served over plain HTTP has no clipboard API, and a browser may refuse it elsewhere.
      button.textContent = "Selected: copy it by hand";
    }
    clearTimeout(reset);
    reset = setTimeout(() => (button.textContent = "Copy"), 3000);
  });
}

// Paper cannot be unfolded.
addEventListener("beforeprint", () => {
  for (const folded of document.querySelectorAll(".more, .section")) folded.open = true;
});
