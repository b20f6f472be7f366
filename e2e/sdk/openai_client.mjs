// Drives the proxy with Node's openai, and prints what it saw as JSON.
import OpenAI from "openai";

const { completions } = new OpenAI().chat;
const ask = (content) => ({ model: "scripted", messages: [{ role: "user", content }] });

const weather = {
  type: "function",
  function: {
    name: "get_weather",
    parameters: { type: "object", properties: { city: { type: "string" } } },
    parse: JSON.parse,
    function: ({ city }) => `sunny in ${city}`,
  },
};
const withOwnTool = (stream) => completions.runTools({ ...ask("weather"), tools: [weather], stream }).finalContent();

console.log(
  JSON.stringify({
    unstreamed: (await completions.create(ask("compute"))).choices[0].message.content,
    streamed: await completions.stream(ask("compute")).finalContent(),
    own_tool: await withOwnTool(false),
    own_tool_streamed: await withOwnTool(true),
    refusal: await new OpenAI({ apiKey: "wrong" }).chat.completions
      .create(ask("compute"))
      .catch((error) => `${error.status} ${error.code}`),
    broken_stream: await completions
      .stream(ask("break"))
      .finalContent()
      .catch((error) => error.code),
  }),
);
