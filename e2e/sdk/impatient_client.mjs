// Asks once, with a timeout in seconds and the SDK's own retries, and prints the answer.
import OpenAI from "openai";

const client = new OpenAI({ timeout: 1000 * process.argv[2] });
const answer = await client.chat.completions.create({ model: "scripted", messages: [{ role: "user", content: "pay" }] });
console.log(answer.choices[0].message.content);
