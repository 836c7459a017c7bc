# Configs with their right result on the miniature runtime. The expectations are model-labelled.
#   flags: T types, C CUDA, X extended.  more: further flags.
#   keep / drop: PROVIDER OP OPSET [TOKENS].  allowed: an override's types, or null for none.
#   error: the line and a piece of the message.  warning: a piece of stderr.  silent: stderr is empty.
- {name: only the listed opset, config: "ai.onnx;14;Add", keep: [cpu Add 14], drop: [cpu Add 7, cpu Relu 14], silent: true}
- {name: several opsets, config: "ai.onnx;9,15;Add\nai.onnx;9;Cast", keep: [cpu Add 7, cpu Add 14, cpu Cast 6], drop: [cpu Cast 13]}
- {name: no ops, config: "# nothing", keep: [cpu MemcpyFromHost 1], drop: [cpu Add 14, cpu Transpose 13]}
- {name: an empty file, config: "", drop: [cpu Add 14], warning: is empty}
- {name: every op, config: "!no_ops_specified_means_all_ops_are_required", keep: [cpu Add 7, cpu Gelu 1, cpu ReluGrad 1]}
- name: every op, appended to a list
  config: "!no_ops_specified_means_all_ops_are_required\nai.onnx;14;Add"
  keep: [cpu Conv 11]
  warning: every op is kept
- {name: a domain of the checkout's own, config: "org.example.workshop;1;Polish", keep: [cpu Polish 1], silent: true}
- {name: a table without a placeholder, config: "", drop: [cpu AddGrad 1, cpu ReluGrad 1]}
- {name: alias macros and copies, flags: C, config: "com.microsoft;1;FastGelu", keep: [cuda FastGelu 1, cuda MemcpyToHost 1], drop: [cuda Attention 1]}
- {name: layout changes, flags: X, config: "", keep: [cpu Transpose 13, cpu Where 16 string], drop: [cpu Conv 11]}
- name: NHWC twins and unknown domains
  more: [--provider, all]
  config: "ai.onnx;11;Conv"
  keep: [xnnpack Conv 11, xnnpack QLinearSoftmax 1]
  drop: [xnnpack Softmax 13, cuda Where 16]
- {name: a function op keeps its body, config: "ai.onnx;16;GreaterOrEqual", keep: [cpu Equal 13], warning: function body}

- name: types on two lines
  flags: T
  config: "ai.onnx;13;MatMul{\"inputs\": {\"0\": [\"float\"]}}\nai.onnx;13;MatMul{\"outputs\": {\"0\": [\"double\"]}}"
  keep: [cpu MatMul 13 float, cpu MatMul 13 double]
  drop: [cpu MatMul 13 int32_t]
- {name: types need the flag, config: 'ai.onnx;13;MatMul{"inputs": {"0": ["float"]}}', keep: [cpu MatMul 13 double]}
- {name: one entry with two types, flags: T, config: 'ai.onnx;13;MatMul{"inputs": {"1": ["uint32_t"]}}', keep: [cpu MatMul 13 int32_t], drop: [cpu MatMul 13 float]}
- {name: a token that lies, flags: T, config: 'com.microsoft;1;ExpandDims{"inputs": {"0": ["int64_t"]}}', keep: [cpu ExpandDims 1 float]}
- {name: a token for the index, flags: TC, config: 'ai.onnx;13;Slice{"inputs": {"0": ["float"], "2": ["int64_t"]}}', keep: [cuda Slice 13 int64_t], drop: [cuda Slice 13 int32_t]}
- {name: a token with another name, flags: TC, config: 'ai.onnx;16;Where{"inputs": {"1": ["double"]}}', keep: [cuda Where 16 double_t], drop: [cuda Where 16 float]}
- {name: an argument that selects nothing, flags: T, config: 'ai.onnx;16;Where{"inputs": {"0": ["bool"]}}', keep: [cpu Where 16 float, cpu Where 16 string]}
- {name: an output that selects, flags: T, config: 'ai.onnx;21;QuantizeLinear{"outputs": {"0": ["int8_t"]}}', keep: [cpu QuantizeLinear 21 int8_t float], drop: [cpu QuantizeLinear 21 Float8E5M2 float]}
- {name: no schema, flags: T, config: 'org.example.workshop;1;Polish{"inputs": {"0": ["double"]}}', keep: [cpu Polish 1 float]}
- {name: triples, flags: T, config: 'ai.onnx;11;OneHot{"custom": [["int64", "string", "int64"]]}', keep: [cpu OneHot 11 int64_t_string_int64_t], drop: [cpu OneHot 11 float_float_float]}
- {name: required types, flags: T, config: 'ai.onnx;14;Add{"inputs": {"0": ["float"]}}', keep: [cpu Add 14 int64_t], drop: [cpu Add 14 double]}
- {name: exact types, flags: T, more: [--exact_types], config: 'ai.onnx;14;Add{"inputs": {"0": ["float"]}}', keep: [cpu Add 14 float], drop: [cpu Add 14 int64_t]}
- name: float16 runs as float
  flags: T
  config: 'ai.onnx;14;Relu{"inputs": {"0": ["half"]}}'
  keep: [cpu Relu 14 float, cpu Cast 13]
  drop: [cpu Relu 14 double]
  warning: MLFloat16
- name: global types
  flags: T
  config: "!no_ops_specified_means_all_ops_are_required\n!globally_allowed_types;float,int64_t,std::string,Int4x2"
  keep: [cpu Equal 13 float, cpu LabelEncoder 2 string_int64, cpu GatherBlockQuantized 1 Int4x2 float int64_t, cpu Conv 11]
  drop: [cpu Equal 13 double, cpu LabelEncoder 2 float_double, cpu GatherBlockQuantized 1 uint8_t float int32_t]
  allowed: {global: [float, int64_t, "std::string", Int4x2]}
- name: an override is the union over opsets
  flags: T
  config: |
    ai.onnx;9;Cast{"inputs": {"0": ["float32"]}, "outputs": {"0": ["string"]}}
    ai.onnx;13;Cast{"inputs": {"0": ["int64"]}}
  allowed: {Cast Input 0: [float, int64_t], Cast Output 0: null}
- name: an override leaves out a type that the checkout lacks
  flags: T
  config: 'ai.onnx;13;Cast{"inputs": {"0": ["float", "uint2"]}}'
  allowed: {Cast Input 0: [float]}
- name: an override covers the ops that borrow its code
  flags: T
  config: 'ai.onnx;13;Transpose{"inputs": {"0": ["float"]}},Softmax{"inputs": {"0": ["double"]}},MatMul'
  allowed: {Transpose Input 0: [float, double]}
- {name: an untyped borrower, flags: T, config: 'ai.onnx;13;Transpose{"inputs": {"0": ["float"]}},Softmax', allowed: {Transpose Input 0: null}}
- name: layout changes move other ops' tensors
  flags: TX
  more: [--tables_only]
  config: 'ai.onnx;13;Transpose{"inputs": {"0": ["float"]}},MatMul{"inputs": {"0": ["double"]}}'
  allowed: {Transpose Input 0: [float, double]}

- {name: as saved and typed, config: "\uFEFFAI.onnx ; 14 ; add, RELU ,  # head\r\n\r\n;13;MatMul;\r\n\uFEFF;11;Conv,", keep: [cpu Add 14, cpu Relu 14, cpu MatMul 13, cpu Conv 11], silent: true}
- {name: silent names, config: "ai.onnx;13;Constant\nai.onnx.contrib;1;Tokenizer", silent: true}
- {name: a custom op, config: "ai.onnx;14;Frobnicate,Add", keep: [cpu Add 14], warning: Frobnicate}
- {name: curly quotes, config: "ai.onnx;14;\u201CAdd\u201D,\u2018Relu\u2019", keep: [cpu Add 14, cpu Relu 14], silent: true}
- {name: quoted fields, config: "'ai.onnx';\"14\";`Add`\n\"ai.onnx;11;Conv\"", keep: [cpu Add 14, cpu Conv 11], silent: true}
- {name: curly quotes in types, flags: T, config: "ai.onnx;13;MatMul{\u201Cinputs\u201D\uFF1A{\u201C0\u201D: [\u201Cfloat\u201D]}}", keep: [cpu MatMul 13 float], drop: [cpu MatMul 13 double]}
- {name: full-width punctuation, config: "ai.onnx\uFF1B\uFF11\uFF14\uFF1BAdd\uFF0CRelu\u3001Mat\u200EMul", keep: [cpu Add 14, cpu Relu 14, cpu MatMul 13], silent: true}
- {name: the wrong domain, config: "ai.onnx;2;LabelEncoder", error: {line: 1, text: "List it under 'ai.onnx.ml'"}}
- {name: the wrong domain the other way, config: "com.microsoft;1;Relu", error: {line: 1, text: "List it under 'ai.onnx'"}}
- {name: the wrong domain for another provider, config: "ai.onnx;1;FastGelu", error: {line: 1, text: com.microsoft}}
- {name: the wrong domain allowed, more: [--allow_unknown_ops], config: "ai.onnx;1;FastGelu", warning: com.microsoft}
- {name: a short domain, config: "onnx;14;Add", error: {line: 1, text: "List it under 'ai.onnx'"}}
- {name: a domain by another name, config: "default;14;Add", error: {line: 1, text: "List it under 'ai.onnx'"}}
- {name: a short contrib domain, config: "ms;1;FusedConv", error: {line: 1, text: "List it under 'com.microsoft'"}}
- {name: a custom domain with a known op's name, config: "com.acme;1;Add", drop: [cpu Add 14], warning: ai.onnx}
- {name: an exporter's prefix, config: "ai.onnx;14;onnx::Add", error: {line: 1, text: "mean 'Add'?"}}
- {name: a prefix and a short domain, config: "onnx;14;ai.onnx.Add", error: {line: 1, text: "mean 'Add'?"}}
- {name: another separator, config: "ai.onnx;14;Add/Relu", error: {line: 1, text: "mean 'Add' or 'Relu'?"}}
- {name: a node's name, config: "ai.onnx;14;Add_12", error: {line: 1, text: "mean 'Add'?"}}
- {name: snake case, config: "ai.onnx;14;global_average_pool", error: {line: 1, text: "mean 'GlobalAveragePool'?"}}
- {name: a custom op named after another, config: "ai.onnx;14;Resize_acme,Mul16", warning: fine for a custom op}
- {name: an unserved opset, config: "ai.onnx;6;Relu", warning: Relu at opset 6}
- {name: an unserved type, flags: T, config: 'ai.onnx;13;MatMul{"inputs": {"0": ["float", "int8_t"]}}', warning: input 0 int8_t}
- {name: a typo that is allowed, more: [--allow-unknown-ops], config: "ai.onnx;13;Sigmiod", warning: Sigmiod}
- {name: a typo in an op, config: "ai.onnx;14;Add\nai.onnx;13;Sigmiod", error: {line: 2, text: Sigmoid}}
- {name: a typo in another provider's op, config: "com.microsoft;1;FastGlu", error: {line: 1, text: FastGelu}}
- {name: a typo in a domain, config: "com.microsfot;1;Gelu", error: {line: 1, text: com.microsoft}}
- {name: two fields, config: "\nai.onnx;Add", error: {line: 2, text: three fields}}
- {name: no opset, config: "ai.onnx;latest;Add", error: {line: 1, text: latest}}
- {name: lines run together, config: "ai.onnx;14;Addai.onnx;13;MatMul", error: {line: 1, text: ran together}}
- {name: UTF-16, config: "a\0i\0.\0", error: {line: 1, text: UTF-8}}
- {name: an unknown directive, config: "!globaly_allowed_types;float", error: {line: 1, text: globally_allowed_types}}
- {name: an unknown type, flags: T, config: 'ai.onnx;14;Relu{"inputs": {"0": ["dobule"]}}', error: {line: 1, text: "'double'"}}
- {name: no types, flags: T, config: 'ai.onnx;14;Relu{"inputs": {"0": []}}', error: {line: 1, text: empty}}
- {name: a misspelt key, flags: T, config: 'ai.onnx;14;Relu{"imputs": {}}', error: {line: 1, text: "'inputs'"}}
- {name: an open brace, flags: T, config: 'ai.onnx;14;Relu{"inputs": {', error: {line: 1, text: closing}}
- {name: deep nesting, flags: T, config: 'ai.onnx;14;Relu{"a": [[[[[[[[[[[[', error: {line: 1, text: nest}}
- name: global and per-op types
  flags: T
  config: "ai.onnx;14;Relu{\"inputs\": {\"0\": [\"float\"]}}\n!globally_allowed_types;float"
  error: {line: 2, text: two configs}
