openapi: 3.0.3
info:
  title: tagmend
  version: "1"
  description: Tags photos. The API key is needed only where the server was started with one.
security: [{}, {apiKey: []}]
paths:
  /v1/tag:
    post:
      operationId: tag
      summary: Tag one raw image, or several files in a form
      description: >-
        The content decides an image's format, never its name or declared type. A bad raw body gets a 4xx.
        A bad file in a form gets its own error entry, and the answer is 200.
      parameters:
        - $ref: "#/components/parameters/model"
        - {name: top_k, in: query, schema: {$ref: "#/components/schemas/TopK"}}
        - {name: threshold, in: query, schema: {$ref: "#/components/schemas/Threshold"}}
        - {name: scores, in: query, schema: {$ref: "#/components/schemas/WithScores"}}
      requestBody:
        required: true
        content:
          application/octet-stream:
            schema: {type: string, format: binary}
          multipart/form-data:
            schema:
              description: The options may also be form fields. The query wins where both give one.
              type: object
              required: [images]
              additionalProperties: false
              properties:
                images: {type: array, minItems: 1, items: {type: string, format: binary}}
                model: {type: string}
                top_k: {$ref: "#/components/schemas/TopK"}
                threshold: {$ref: "#/components/schemas/Threshold"}
                scores: {$ref: "#/components/schemas/WithScores"}
      responses:
        "200":
          description: One result per image, in the order sent.
          content:
            application/json:
              schema:
                type: object
                required: [model, results]
                additionalProperties: false
                properties:
                  model: {type: string, description: The id of the model that answered.}
                  results:
                    type: array
                    minItems: 1
                    items:
                      oneOf: [{$ref: "#/components/schemas/Tagged"}, {$ref: "#/components/schemas/Failed"}]
        "400": &bad_request
          description: "`bad_request`: a wrong option, or a form that has no files or is not closed."
          content: &error
            application/json:
              schema:
                type: object
                required: [error]
                additionalProperties: false
                properties:
                  error: {$ref: "#/components/schemas/Failure"}
        "401": &unauthorized {description: "`unauthorized`: the API key is missing or wrong.", content: *error}
        "404": &unknown_model {description: "`unknown_model`", content: *error}
        "408": {description: "`upload_timeout`", content: *error}
        "413": {description: "`request_too_large`, `too_many_files` or `image_too_large`", content: *error}
        "422": {description: "`unreadable_image`: the raw body is not an image.", content: *error}
        "429":
          description: "`overloaded`: the queue or the upload buffer is full."
          headers:
            Retry-After: {required: true, description: Seconds to wait., schema: {type: integer}}
          content: *error
        "500": {description: "`non_finite_scores` or `internal_error`", content: *error}
  /v1/model:
    get:
      operationId: describeModel
      summary: A model's tags and thresholds, how it runs, and the server's limits
      parameters:
        - $ref: "#/components/parameters/model"
      responses:
        "200":
          description: The model.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Model"}
        "400": *bad_request
        "401": *unauthorized
        "404": *unknown_model
  /livez:
    get:
      operationId: live
      summary: Whether the process is alive
      responses:
        "200": &text
          description: Plain text.
          content: {text/plain: {schema: {type: string}}}
  /readyz:
    get:
      operationId: ready
      summary: Answers once the models are loaded, checked and warm
      responses: {"200": *text}
  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics, summed over the workers
      responses: {"200": *text}
components:
  securitySchemes:
    apiKey: {type: http, scheme: bearer}
  parameters:
    model:
      name: model
      in: query
      description: A model's name or id. By default, the first that the server was given.
      schema: {type: string}
  schemas:
    TopK:
      description: Alone, the k best tags whatever their scores. With `threshold`, at most k of those that reach it.
      type: integer
      minimum: 1
    Threshold:
      description: One threshold for every tag, in place of the model's own.
      type: number
      minimum: 0
      maximum: 1
    WithScores: {description: Also give every tag's score., type: boolean, default: false}
    Score: {type: number, minimum: 0, maximum: 1}
    Tagged:
      type: object
      required: [image, tags]
      additionalProperties: false
      properties:
        image: {type: string, description: "The file's name, or `body` for a raw image."}
        tags:
          description: Best first.
          type: array
          items:
            type: object
            required: [tag, score]
            additionalProperties: false
            properties:
              tag: {type: string}
              score: {$ref: "#/components/schemas/Score"}
        scores: {type: object, additionalProperties: {$ref: "#/components/schemas/Score"}}
    Failed:
      type: object
      required: [image, error]
      additionalProperties: false
      properties:
        image: {type: string}
        error: {$ref: "#/components/schemas/Failure"}
    Failure:
      type: object
      required: [code, message]
      additionalProperties: false
      properties:
        code: {type: string}
        message: {type: string}
    Model:
      type: object
      required: [id, name, tags, thresholds, image_size, precision, provider, card, models, limits]
      additionalProperties: false
      properties:
        id: {type: string}
        name: {type: string}
        tags: {type: array, items: {type: string}}
        thresholds: {type: object, additionalProperties: {$ref: "#/components/schemas/Score"}}
        image_size: {type: integer}
        precision: {type: string, enum: [fp32, fp16, int8]}
        provider: {type: string, description: The ONNX Runtime execution provider really in use.}
        card: {type: object, description: The model card that training wrote. Empty if the bundle has none.}
        models: {type: array, items: {type: string}, description: The names of all loaded models.}
        limits:
          type: object
          required: [request_bytes, pixels, files, queue]
          additionalProperties: {type: integer}
