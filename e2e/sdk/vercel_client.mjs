// Drives the proxy with the Vercel AI SDK, through the provider that the
// argument names, and prints what it saw as JSON.
import { createOpenAI } from "@ai-sdk/openai";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const baseURL = process.env.OPENAI_BASE_URL;
const connect = {
  openai: (apiKey) => createOpenAI({ baseURL, apiKey }).chat("scripted"),
  compatible: (apiKey) => createOpenAICompatible({ name: "toolgate", baseURL, apiKey })("scripted"),
}[process.argv[2]];
const model = connect(process.env.OPENAI_API_KEY);

const weather = {
  model,
  prompt: "weather",
  stopWhen: stepCountIs(3),
  tools: {
    get_weather: tool({
      inputSchema: z.object({ city: z.string() }),
      execute: async ({ city }) => `sunny in ${city}`,
    }),
  },
};

async function brokenStream() {
  let seen = "no error";
  await streamText({ model, prompt: "break", onError: ({ error }) => (seen = error.code) }).consumeStream();
  return seen;
}

console.log(
  JSON.stringify({
    unstreamed: (await generateText({ model, prompt: "compute" })).text,
    streamed: await streamText({ model, prompt: "compute" }).text,
    own_tool: (await generateText(weather)).text,
    own_tool_streamed: await streamText(weather).text,
    refusal: await generateText({ model: connect("wrong"), prompt: "compute" }).catch(
      (error) => `${error.statusCode} ${error.data.error.code}`,
    ),
    broken_stream: await brokenStream(),
  }),
);
