// The one place where problems are shown.

const box = document.getElementById("message");

export function showMessage(text) {
  box.hidden = false;
  box.querySelector("p").textContent = text;
}

export function clearMessage() {
  box.hidden = true;
}

/** An event handler that runs `action`, and shows its failure in place of any earlier one. */
export function attempt(action) {
  return async (...values) => {
    clearMessage();
    try {
      await action(...values);
    } catch (error) {
      showMessage(error.message);
    }
  };
}

box.querySelector("button").addEventListener("click", clearMessage);
document.addEventListener("keydown", (event) => event.key === "Escape" && clearMessage());
