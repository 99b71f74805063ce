// The one place where problems are shown.

const box = document.getElementById("message");
const line = box.querySelector("p");

export function showMessage(text) {
  box.hidden = false;
  line.textContent = text;
}

/** With `text`, only if that is the message on show. */
export function clearMessage(text = line.textContent) {
  if (text === line.textContent) box.hidden = true;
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

box.querySelector("button").addEventListener("click", () => clearMessage());
document.addEventListener("keydown", (event) => event.key === "Escape" && clearMessage());
