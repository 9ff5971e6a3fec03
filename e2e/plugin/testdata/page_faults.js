// This evaluates to a list of what a reader of the open page would find wrong with its looks.
(() => {
  const faults = new Set();
  const fault = (what, element) => faults.add(`${what}: <${element.tagName}> ${element.textContent.slice(0, 40)}`);
  const luminance = colour => colour.match(/[\d.]+/g).slice(0, 3).map(value => value / 255)
    .map(value => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4)
    .reduce((sum, value, i) => sum + value * [0.2126, 0.7152, 0.0722][i], 0);
  const background = element => {
    const colour = getComputedStyle(element).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? background(element.parentElement) : colour;
  };
  // This is WCAG's ratio, which should be 4.5 for text and 3 for the marks of a chart.
  const contrast = element => {
    const style = getComputedStyle(element);
    const both = [element instanceof SVGElement ? style.fill : style.color, background(element)].map(luminance);
    return (Math.max(...both) + 0.05) / (Math.min(...both) + 0.05);
  };
  // An svg within a chart cuts off what is too long for it.
  const box = element => {
    const {left, right, top, bottom} = element.getBoundingClientRect(), frame = element.ownerSVGElement;
    return {left, top, bottom, right: frame?.ownerSVGElement ? Math.min(right, left + frame.width.baseVal.value) : right};
  };

  if (document.documentElement.scrollWidth > innerWidth) {
    faults.add("the page scrolls sideways");
  }
  for (const element of document.querySelectorAll("body :not(script, title, tbody tr:nth-child(n + 11) *)")) {
    if (![...element.childNodes].some(node => node.nodeType === Node.TEXT_NODE && node.data.trim()) || !element.checkVisibility()) {
      continue;
    }
    const own = box(element), card = element.closest("figure, .table, .figures li, body").getBoundingClientRect();
    if (own.left < card.left - 1 || own.right > card.right + 1 || element.clientWidth && element.matches("td, th") &&
      element.scrollWidth > element.clientWidth + 1) {
      fault("it overflows", element);
    }
    if (parseFloat(getComputedStyle(element).fontSize) * (element.getScreenCTM?.().a ?? 1) < (matchMedia("print").matches ? 9 : 11)) {
      fault("it is too small", element);
    }
    if (contrast(element) < 4.5) {
      fault("it is too faint", element);
    }
  }
  for (const number of document.querySelectorAll(".figures b")) {
    if (number.clientHeight > 2 * parseFloat(getComputedStyle(number).fontSize)) {
      fault("it is broken over lines", number);
    }
  }
  for (const mark of document.querySelectorAll("rect:not(.track)")) {
    if (contrast(mark) < 3) {
      fault("it is too faint", mark);
    }
  }
  for (const chart of document.querySelectorAll("figure")) {
    const labels = [...chart.querySelectorAll("text")];
    for (const [i, label] of labels.entries()) {
      const a = box(label);
      if (labels.slice(0, i).map(box).some(b => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)) {
        fault("it overlaps another", label);
      }
    }
  }
  return [...faults].slice(0, 10);
})()
