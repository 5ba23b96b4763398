// Opening the page.

if (!content.isSpotCheck) {
  const tabs = views.map((one) =>
    Object.assign(
      button(
        "",
        act(() => openView(one)),
        one.title,
      ),
      { value: one.name },
    ),
  );
  $("#tabs").append(...tabs);
}
decisions.readStorage();
questionsView.enter(); // even without questions: its part names the download
openView(content.questions.length ? questionsView : (views[1] ?? questionsView));
listenForInput();
draw();

// Another tab may have decided something, also while Back kept this page asleep.
for (const event of ["storage", "pageshow"])
  addEventListener(
    event,
    act(() => decisions.readStorage()),
  );
