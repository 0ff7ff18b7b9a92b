// A browser starts no worker for a page that is opened from disk, so there the search runs in a frame.
if (location.protocol === "file:") {
  window.Worker = class extends EventTarget {
    constructor(url) {
      super();
      const frame = Object.assign(document.createElement("iframe"), { hidden: true });
      const inner = document.body.appendChild(frame).contentWindow;
      inner.postMessage = (data) => this.dispatchEvent(new MessageEvent("message", { data }));
      this.loaded = new Promise((resolve) => {
        const script = inner.document.createElement("script");
        inner.document.head.append(Object.assign(script, { src: url, onload: () => resolve({ inner }) }));
      });
    }

    postMessage(data) {
      this.loaded.then(({ inner }) => inner.dispatchEvent(new inner.MessageEvent("message", { data })));
    }
  };
}
