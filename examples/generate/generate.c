//===- generate.c - Generates tokens greedily from one bundle -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

// Usage: generate BUNDLE COUNT TOKEN..., where the tokens are the prompt's ids.
// It prints the ids of the COUNT tokens that follow. The bundle is a language
// model whose cache is a state:
//
//   qdq-compile model.onnx --target=cpu --state='past*=present*' -o BUNDLE

#include <QDQ-c/Runtime.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Decoder {
  QDQModel *model;
  QDQSession *session;
  /// A binding that stays zero leaves its tensor in the session, so the cache
  /// never comes to the host.
  QDQInputBinding *inputs;
  QDQOutputBinding *outputs;
  /// Among `inputs`. The last two are null if the model does without them.
  QDQInputBinding *idsInput, *maskInput, *positionsInput;
  size_t logitsIndex;
  /// Whether `input_ids` is fixed at one token, as in a recurrent model.
  int takesOneToken;
  /// Each has room for the whole text.
  int64_t *tokens, *mask, *positions;
} Decoder;

static void fail(const char *format, const char *detail) {
  fputs("error: ", stderr);
  fprintf(stderr, format, detail);
  fputc('\n', stderr);
  exit(1);
}

static void check(QDQError *error) {
  if (error)
    fail("%s", qdqErrorGetMessage(error));
}

/// Zeros, and never null.
static void *allocate(size_t count, size_t size) {
  void *memory = calloc(count + 1, size);
  if (!memory)
    fail("%s", "out of memory");
  return memory;
}

static int64_t parseNumber(const char *text) {
  char *end;
  long long number = strtoll(text, &end, 10);
  if (end == text || *end || number < 0 || number > INT32_MAX)
    fail("expected a number from 0 to 2147483647, but got '%s'", text);
  return number;
}

static void findInputs(Decoder *decoder) {
  size_t count = qdqModelGetNumInputs(decoder->model), numStates = 0;
  decoder->inputs = allocate(count, sizeof(QDQInputBinding));
  for (size_t i = 0; i < count; ++i) {
    const QDQTensorInfo *info = qdqModelGetInput(decoder->model, i);
    if (info->isState) {
      ++numStates;
      continue;
    }
    if (strcmp(info->name, "input_ids") == 0) {
      decoder->idsInput = &decoder->inputs[i];
      decoder->takesOneToken = info->rank == 2 && info->shape[1] == 1;
    } else if (strcmp(info->name, "attention_mask") == 0) {
      decoder->maskInput = &decoder->inputs[i];
    } else if (strcmp(info->name, "position_ids") == 0) {
      decoder->positionsInput = &decoder->inputs[i];
    } else {
      fail("nothing feeds input '%s'; if it is a cache, compile with --state",
           info->name);
    }
    if (info->elementType != QDQTypeI64 || info->rank != 2)
      fail("expected input '%s' to be a matrix of i64", info->name);
  }
  if (!decoder->idsInput)
    fail("the bundle has no input '%s'", "input_ids");
  if (numStates == 0)
    fail("%s", "the bundle has no state, so it would forget the prompt");
}

static void findLogits(Decoder *decoder) {
  size_t count = qdqModelGetNumOutputs(decoder->model);
  decoder->outputs = allocate(count, sizeof(QDQOutputBinding));
  for (size_t i = 0; i < count; ++i) {
    const QDQTensorInfo *info = qdqModelGetOutput(decoder->model, i);
    if (strcmp(info->name, "logits") != 0)
      continue;
    if (info->elementType != QDQTypeF32 && info->elementType != QDQTypeF16)
      fail("expected logits of f32 or f16, but got %s", info->elementTypeName);
    decoder->logitsIndex = i;
    return;
  }
  fail("the bundle has no output '%s'", "logits");
}

/// `shape` is that of one row.
static void bindRow(QDQInputBinding *input, const int64_t *data,
                    const int64_t *shape) {
  if (input)
    *input = (QDQInputBinding){.data = data,
                               .byteSize = shape[1] * sizeof(int64_t),
                               .shape = shape,
                               .rank = 2};
}

/// Runs the model on the tokens from `begin` to `end`. The session's state
/// already holds those before.
static void feed(Decoder *decoder, int64_t begin, int64_t end) {
  int64_t newShape[] = {1, end - begin}, wholeShape[] = {1, end};
  bindRow(decoder->idsInput, decoder->tokens + begin, newShape);
  bindRow(decoder->positionsInput, decoder->positions + begin, newShape);
  bindRow(decoder->maskInput, decoder->mask, wholeShape);
  check(qdqSessionRun(decoder->session, decoder->inputs,
                      qdqModelGetNumInputs(decoder->model), decoder->outputs,
                      qdqModelGetNumOutputs(decoder->model)));
}

/// A number that sorts as the logit does. An f16 is a sign and a magnitude.
static float getScore(QDQElementType type, const void *logits, size_t index) {
  if (type == QDQTypeF32)
    return ((const float *)logits)[index];
  int bits = ((const uint16_t *)logits)[index];
  return (float)(bits & 0x8000 ? -(bits & 0x7fff) : bits);
}

/// The token with the greatest logit at the last position.
static int64_t chooseToken(Decoder *decoder) {
  const QDQTensorInfo *info =
      qdqSessionGetOutput(decoder->session, decoder->logitsIndex);
  QDQElementType type = info->elementType;
  size_t size = info->byteSize, end = size / (type == QDQTypeF32 ? 4 : 2);
  if (info->rank == 0 || end == 0)
    fail("%s", "expected a logit for each token");
  size_t first = end - info->shape[info->rank - 1], best = first;

  void *logits = allocate(size, 1);
  check(qdqSessionReadOutput(decoder->session, decoder->logitsIndex, logits,
                             size));
  for (size_t i = first; i < end; ++i)
    if (getScore(type, logits, i) > getScore(type, logits, best))
      best = i;
  free(logits);
  return (int64_t)(best - first);
}

int main(int argc, char **argv) {
  if (argc < 4) {
    fputs("usage: generate BUNDLE COUNT TOKEN...\n", stderr);
    return 1;
  }
  int64_t promptLength = argc - 3, length = promptLength + parseNumber(argv[2]);
  Decoder decoder = {.tokens = allocate(length, sizeof(int64_t)),
                     .mask = allocate(length, sizeof(int64_t)),
                     .positions = allocate(length, sizeof(int64_t))};
  for (int64_t i = 0; i < length; ++i) {
    decoder.tokens[i] = i < promptLength ? parseNumber(argv[3 + i]) : 0;
    decoder.mask[i] = 1;
    decoder.positions[i] = i;
  }

  check(qdqModelLoad(argv[1], QDQDeviceAuto, &decoder.model));
  check(qdqSessionCreate(decoder.model, &decoder.session));
  findInputs(&decoder);
  findLogits(&decoder);

  for (int64_t seen = 0, known = promptLength; known < length; ++known) {
    while (seen < known) {
      int64_t end = decoder.takesOneToken ? seen + 1 : known;
      feed(&decoder, seen, end);
      seen = end;
    }
    decoder.tokens[known] = chooseToken(&decoder);
    printf("%" PRId64 "%c", decoder.tokens[known],
           known + 1 < length ? ' ' : '\n');
    fflush(stdout);
  }

  qdqSessionDestroy(decoder.session);
  qdqModelDestroy(decoder.model);
  free(decoder.inputs);
  free(decoder.outputs);
  free(decoder.tokens);
  free(decoder.mask);
  free(decoder.positions);
  return 0;
}
