// A CodeMirror editor, for a text that the user writes or for one that the server returns.

import * as cm from "../../vendor/codemirror.js";

// Ctrl-Enter runs the program.
const KEYS = cm.defaultKeymap.filter((binding) => binding.key !== "Mod-Enter");
// As an event of its own kind, a text that is set is undone apart from the typing before it.
const SET = "set";

export class Editor {
  #lineClasses = new cm.Compartment();
  #languageSlot = new cm.Compartment();
  #language;
  #extensions;

  /** Without `onChange(text, isFromHistory)` it is read-only. Setting `text` does not call that. */
  constructor(parent, label, language, { onChange, extensions = [], numbered = true } = {}) {
    this.#language = language;
    this.#extensions = [
      numbered ? cm.lineNumbers() : [],
      cm.syntaxHighlighting(cm.classHighlighter),
      cm.bracketMatching(),
      cm.highlightSelectionMatches({ wholeWords: true }),
      cm.keymap.of([...KEYS, ...cm.searchKeymap]),
      cm.EditorView.contentAttributes.of({ "aria-label": label }),
      this.#lineClasses.of([]),
      // Marked lines belong to the text that they were marked in.
      cm.EditorState.transactionExtender.of((it) => (it.docChanged ? { effects: this.#lineClasses.reconfigure([]) } : null)),
      onChange ? editing(onChange) : cm.EditorState.readOnly.of(true),
      extensions,
    ];
    this.view = new cm.EditorView({ parent });
    this.beginWith("");
  }

  /** A first text, which no undo takes away. */
  beginWith(doc) {
    this.view.setState(cm.EditorState.create({ doc, extensions: [this.#languageSlot.of(this.#language), this.#extensions] }));
  }

  set language(language) {
    this.#language = language;
    // The typing that changed the language may still be under way, and an editor takes one change at a time.
    queueMicrotask(() => this.view.dispatch({ effects: this.#languageSlot.reconfigure(this.#language) }));
  }

  undo() {
    cm.historyKeymap.find((binding) => binding.key === "Mod-z").run(this.view);
  }

  get text() {
    return this.view.state.doc.toString();
  }

  set text(insert) {
    if (insert.replace(/\r\n?/g, "\n") === this.text) return;
    const { scrollTop } = this.view.scrollDOM;
    const changes = { from: 0, to: this.view.state.doc.length, insert };
    this.view.dispatch({ changes, userEvent: SET });
    this.view.scrollDOM.scrollTop = scrollTop;
  }

  /** Colours lines, given as [number, class] in order. */
  markLines(lines) {
    const marks = lines.map(([line, name]) => cm.Decoration.line({ class: name }).range(this.#offset(line)));
    const decorations = cm.EditorView.decorations.of(cm.Decoration.set(marks));
    this.view.dispatch({ effects: this.#lineClasses.reconfigure(decorations) });
  }

  scrollTo(line, y) {
    this.view.dispatch({ effects: cm.EditorView.scrollIntoView(this.#offset(line), { y }) });
  }

  markErrors(diagnostics) {
    const marks = diagnostics.map(({ line, column, message }) => {
      const from = this.#offset(line, column);
      const rest = this.view.state.doc.sliceString(from, this.view.state.doc.lineAt(from).to);
      const word = rest.match(column ? /^(?:[\w.%$@#-]+|.?)/ : /.*/)[0];
      return { from, to: from + word.length, severity: "error", message };
    });
    this.view.dispatch(cm.setDiagnostics(this.view.state, marks));
  }

  goTo(line, column) {
    this.view.dispatch({ selection: { anchor: this.#offset(line, column) }, scrollIntoView: true });
    this.view.focus();
  }

  #offset(number, column) {
    const { doc } = this.view.state;
    const line = doc.line(Math.min(number, doc.lines));
    return Math.min(line.from + (column ?? 1) - 1, line.to);
  }
}

function editing(onChange) {
  return [
    cm.history(),
    cm.lintGutter(),
    cm.EditorView.lineWrapping,
    cm.keymap.of([...cm.historyKeymap, cm.indentWithTab]),
    cm.EditorView.updateListener.of(({ docChanged, transactions, state }) => {
      const isFrom = (event) => transactions.some((it) => it.isUserEvent(event));
      if (docChanged && !isFrom(SET)) onChange(state.doc.toString(), isFrom("undo") || isFrom("redo"));
    }),
  ];
}
