// The pages work without this script. It only fits them into the frame that Airflow's UI shows them in.
(() => {
  const root = document.documentElement;
  const airflow = window.frameElement && window.parent;
  if (!airflow) return;

  // A frame does not inherit dark mode.
  const followTheme = () => {
    root.dataset.theme = airflow.document.documentElement.classList.contains("dark") ? "dark" : "light";
    const background = airflow.getComputedStyle(airflow.document.documentElement).backgroundColor;
    root.style.setProperty("--page", background.startsWith("rgba") ? "" : background);
  };
  followTheme();
  new MutationObserver(followTheme).observe(airflow.document.documentElement, { attributeFilter: ["class"] });

  // A plain link would open a second Airflow inside the frame, so Airflow's own router is given its pages.
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-airflow]");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    airflow.history.pushState(null, "", link.href);
    airflow.dispatchEvent(new airflow.PopStateEvent("popstate"));
  });
})();
