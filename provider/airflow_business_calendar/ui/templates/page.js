// The server draws the pages. This fits them into Airflow's frame, redraws them, filters the feeds and sends a mute.
(() => {
  const REFRESH_MS = 60_000;
  const root = document.documentElement;
  const host = window.frameElement ? window.parent : window;
  const $ = (selector) => document.querySelector(selector);
  const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

  // A frame does not inherit dark mode.
  if (host !== window) {
    const airflow = host.document.documentElement;
    const followTheme = () => {
      root.dataset.theme = airflow.classList.contains("dark") ? "dark" : "light";
      const background = host.getComputedStyle(airflow).backgroundColor;
      root.style.setProperty("--page", background.startsWith("rgba") ? "" : background);
    };
    followTheme();
    new MutationObserver(followTheme).observe(airflow, { attributeFilter: ["class"] });
  }

  // Airflow keeps the chosen zone in the browser, where the server cannot see it.
  const pages = location.pathname.match(/^.*?\/business-calendar(?=\/)/)[0];
  const shareZone = () => {
    const zone = localStorage.timezone?.replaceAll('"', "") ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
    document.cookie = `business_calendar_zone=${encodeURIComponent(zone)}; path=${pages}; max-age=31536000; samesite=lax`;
    return zone;
  };

  // The month is kept in the address of Airflow's own page, so that Back and reload keep it.
  const query = () => (host.location.hash.startsWith("#?") ? host.location.hash.slice(1) : location.search);
  const go = (search) => {
    host.history.pushState(host.history.state, "", `${host.location.pathname}${host.location.search}#${search || "?"}`);
    return redraw();
  };

  // Without its head, whose style has another nonce and would be reported as a violation.
  const pageOf = async (answer) => new DOMParser().parseFromString((await answer.text()).split("</head>").pop(), "text/html");
  const problemIn = (page) => page.querySelector("[role=alert] p")?.textContent ?? "Airflow did not answer.";

  let latestRequest = 0;
  const redraw = async () => {
    const request = ++latestRequest;
    shareZone();
    const answer = await fetch(location.pathname + query()).catch(() => new Response("", { status: 503 }));
    const page = await pageOf(answer);
    if (request !== latestRequest || $("dialog[open]")) return;
    const main = answer.ok && page.querySelector("main");
    $("#refresh-failed").hidden = Boolean(main);
    $("#refresh-failed").textContent = main ? "" : `This page is out of date. ${problemIn(page)}`;
    if (!main) return;

    const focused = document.activeElement;
    const place = $$("main :is(a, summary)").indexOf(focused);
    for (const open of $$("details[open]")) page.getElementById(open.id)?.setAttribute("open", "");
    const filters = $$(".filters :is(input, select)").map(({ id, value }) => [id, value]);
    $("main").replaceWith(main);
    for (const [id, value] of filters) {
      const filter = document.getElementById(id);
      // A choice stays, even when no feed has it any more.
      if (filter?.options && ![...filter.options].some((it) => it.value === value)) filter.add(new Option(value));
      if (filter) filter.value = value;
    }
    applyFilters();
    (document.getElementById(focused.id) ?? $$("main :is(a, summary)")[place])?.focus({ preventScroll: true });
  };

  const applyFilters = () => {
    if (!$("#search")) return;
    const words = $("#search").value.toLowerCase().split(/\s+/);
    const rows = $$(".feeds tbody tr");
    for (const row of rows) {
      const choices = JSON.parse(row.dataset.choices);
      const text = row.querySelector(".feed").textContent.toLowerCase();
      const isChosen = $$(".filters select").every(({ name, value }) => !value || choices[name].includes(value));
      row.hidden = !(isChosen && words.every((word) => text.includes(word)));
    }
    const shown = rows.filter((row) => !row.hidden).length;
    $("#count").value = shown < rows.length ? `${shown} of ${rows.length}` : "";
  };

  const sendMute = async (fields) => {
    const answer = await fetch(`${pages}/mutes/${$("#mute").dataset.key}`, {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-Requested-With": "business-calendar" },
      body: JSON.stringify(fields),
    }).catch(() => new Response("", { status: 503 }));
    if (answer.ok) {
      $("#mute").close();
      redraw();
    } else {
      const advice = answer.status === 403 && "You need the right to edit every DAG that checks this feed.";
      $("#mute .alarm").textContent = advice || problemIn(await pageOf(answer));
    }
  };

  document.addEventListener("click", (event) => {
    const target = event.target.closest("a, button");
    if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
    if (target.matches("[data-page]")) {
      event.preventDefault();
      go(target.search).then(() => target.id === "latest-failure" && $("#gates")?.scrollIntoView());
    } else if (target.matches("[data-airflow]") && host !== window) {
      // A plain link would open a second Airflow inside the frame, so Airflow's own router is given its pages.
      event.preventDefault();
      host.history.pushState(null, "", target.href);
      host.dispatchEvent(new host.PopStateEvent("popstate"));
    } else if (target.matches("[data-mute]")) {
      $("#mute").dataset.key = target.id;
      $("#mute-heading").textContent = `Mute ${target.dataset.mute}`;
      $("#mute .alarm").textContent = "";
      $("#unmute").hidden = !target.matches("[data-is-muted]");
      $("#mute").showModal();
      $("#mute [name=reason]").select();
      $("#mute [name=reason]").focus();
    } else if (target.id === "unmute") {
      sendMute({ until: "" });
    } else if (target.id === "cancel") {
      $("#mute").close();
    }
  });
  document.addEventListener("submit", (event) => {
    event.preventDefault();
    sendMute(Object.fromEntries(new FormData(event.target)));
  });
  document.addEventListener("input", applyFilters);
  document.addEventListener("change", ({ target }) => {
    if (target.id === "month-picker" && target.value && target.validity.valid) go(`?month=${target.value}`);
  });

  // Tab stops at a feed's other links. The arrow keys go on from there to its days.
  document.addEventListener("keydown", ({ key, target }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    const links = step && target.closest(".feeds tr") ? $$(":is(a, button)", target.closest("tr")) : [];
    const visible = links.filter((link) => link.checkVisibility());
    visible[visible.indexOf(target) + step]?.focus();
  });

  document.addEventListener("DOMContentLoaded", () => {
    const drawnIn = $("main").dataset.zone;
    if (!drawnIn) return;
    if (shareZone() !== drawnIn || query() !== location.search) redraw();
    const refresh = () => document.hidden || redraw();
    setInterval(refresh, REFRESH_MS);
    document.addEventListener("visibilitychange", refresh);
    window.addEventListener("storage", ({ key }) => key === "timezone" && redraw());
    const frameIsGone = new AbortController();
    window.addEventListener("pagehide", () => frameIsGone.abort());
    const ownPath = host.location.pathname;
    host.addEventListener("popstate", () => host.location.pathname === ownPath && redraw(), { signal: frameIsGone.signal });
  });
})();
