// Has the named Node client work through two turns with tools, unstreamed and
// streamed, and prints its answers as JSON.
import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import OpenAI from "openai";
import { z } from "zod";

const model = "gpt-5";
const prompts = ["weather", "again"];

async function openaiSDK(stream) {
  const client = new OpenAI();
  const { id: conversation } = await client.conversations.create();
  const tools = [{ type: "function", name: "get_weather", parameters: { type: "object" } }];
  const ask = (input) => {
    const request = { model, tools, conversation, input };
    return stream ? client.responses.stream(request).finalResponse() : client.responses.create(request);
  };
  const answers = [];
  for (const prompt of prompts) {
    let response = await ask(prompt);
    for (const call of response.output.filter((item) => item.type === "function_call")) {
      const output = `sunny in ${JSON.parse(call.arguments).city}`;
      response = await ask([{ type: "function_call_output", call_id: call.call_id, output }]);
    }
    answers.push(response.output_text);
  }
  return answers;
}

// This client sends earlier answers back as references to stored items.
async function vercel(stream) {
  const tools = {
    get_weather: tool({ inputSchema: z.object({ city: z.string() }), execute: async ({ city }) => `sunny in ${city}` }),
  };
  const answers = [];
  const messages = [];
  for (const prompt of prompts) {
    messages.push({ role: "user", content: prompt });
    const result = await (stream ? streamText : generateText)({ model: openai(model), messages, tools, stopWhen: stepCountIs(3) });
    answers.push(await result.text);
    messages.push(...(await result.responseMessages));
  }
  return answers;
}

const converse = { node: openaiSDK, vercel }[process.argv[2]];
console.log(JSON.stringify([...(await converse(false)), ...(await converse(true))]));
