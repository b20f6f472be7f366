about: Qwen's templates allow one system message, first. The proxy's text joins the client's.
request:
  messages: [{role: system, content: Be brief.}, {role: user, content: Go.}]
replies:
  - sent: {messages.#.role: [system, user], messages.0.content: '/^Be brief\.\n\n\S/'}
    say: Yes.
answer: {content: Yes.}
---
about: Also a developer message in parts.
request:
  messages: [{role: developer, content: [{type: text, text: Be brief.}]}, {role: user, content: Go.}]
replies:
  - sent: {messages.#.role: [developer, user], messages.0.content.#.type: [text, text], messages.0.content.0.text: Be brief.}
    say: Yes.
answer: {content: Yes.}
