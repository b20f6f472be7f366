about: Built-in schemas are plain, and others are simplified when Gemini refuses them.
key: {tools: [terminal, code, files, web, planning, memory, lookup]}
replies:
  - sent: {'tools.#(function.name!="lookup")#': 'not /\$schema|\$ref|"const"|"type":\[/', tools: /"const"/}
    status: 400
    body: "[{\"error\":{\"code\":400,\"message\":\"Invalid JSON payload received. Unknown name \\\"const\\\" at 'tools[0].function_declarations[0].parameters': Cannot find field.\"}}]"
  - sent: {tools.#(function.name=="lookup").function.parameters.properties: {kind: {type: string, enum: [book]}, year: {type: integer}}}
    say: Yes.
answer: {content: Yes.}
