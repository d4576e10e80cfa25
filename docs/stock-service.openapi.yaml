openapi: 3.1.0
info:
  title: Stock service for Daicho
  version: "1"
  description: |
    Implement `reserve`, `release` and `look_up` to keep stock in your own system, and set `DAICHO_STOCK_URL`
    to their base address. `restock` is optional. Daicho does not follow redirects, and waits 20 seconds for
    an answer.

    Any request can come twice, late, or at the same time as another for the same key. So make each one a
    transaction, and keep every key for good: a reserve that was delayed can arrive after its release.
security:
  - token: []
  - {}
paths:
  /reservations/{key}:
    parameters:
      - $ref: "#/components/parameters/Key"
    put:
      operationId: reserve
      summary: Hold goods, once per key
      description: |
        Hold all of the goods or none. A key always comes with the same goods. If it has reserved them
        already, change nothing and answer 200.
      requestBody:
        required: true
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Reservation" }
            example: { goods: { TEA-1: 2, CUP-7: 1 } }
      responses:
        "200":
          description: The key has reserved these goods, which are exactly those of the request.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Reservation" }
        "409":
          description: These SKUs are short. Daicho cancels the order.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Skus" }
              example: { skus: [CUP-7] }
        "410":
          description: The key was released, and can never hold anything again.
        "422":
          description: These SKUs are unknown. The order waits in the register for a replay.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Skus" }
        "401": { $ref: "#/components/responses/Refused" }
        "403": { $ref: "#/components/responses/Refused" }
        "429": { $ref: "#/components/responses/Later" }
        5XX: { $ref: "#/components/responses/Later" }
    delete:
      operationId: release
      summary: Give back what a key holds, and refuse the key for good
      description: Store the key as released even if you have never seen it. A second release changes nothing.
      responses:
        "204":
          description: The key holds nothing, and never will.
        "401": { $ref: "#/components/responses/Refused" }
        "403": { $ref: "#/components/responses/Refused" }
        "429": { $ref: "#/components/responses/Later" }
        5XX: { $ref: "#/components/responses/Later" }
    get:
      operationId: look_up
      summary: Say what a key holds now
      responses:
        "200":
          description: |
            `goods` is empty for a key that is released or unknown. Never answer 404, which Daicho takes for
            a wrong address.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Reservation" }
        "401": { $ref: "#/components/responses/Refused" }
        "403": { $ref: "#/components/responses/Refused" }
        "429": { $ref: "#/components/responses/Later" }
        5XX: { $ref: "#/components/responses/Later" }
  /reservations/{key}/restocks:
    parameters:
      - $ref: "#/components/parameters/Key"
    post:
      operationId: restock
      summary: Give back part of what a key holds, once per id
      description: |
        A customer has returned these goods. Free them, but never more than the key holds, so that `look_up`
        shows the rest and `release` gives back only the rest. If the key has seen this `id`, or is released
        or unknown, change nothing and answer 204.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/Reservation"
                - required: [id]
                  properties:
                    id: { type: string, description: Stands for one refund of the order. }
            example: { id: R-1, goods: { CUP-7: 1 } }
      responses:
        "204":
          description: The goods are given back.
        "404": { $ref: "#/components/responses/NoRestocking" }
        "405": { $ref: "#/components/responses/NoRestocking" }
        "501": { $ref: "#/components/responses/NoRestocking" }
        "401": { $ref: "#/components/responses/Refused" }
        "403": { $ref: "#/components/responses/Refused" }
        "429": { $ref: "#/components/responses/Later" }
        5XX: { $ref: "#/components/responses/Later" }
components:
  parameters:
    Key:
      name: key
      in: path
      required: true
      description: Stands for one version of one order. Compare it exactly, case included.
      schema: { type: string, pattern: "^[!-~]+$", maxLength: 255 }
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: The value of `DAICHO_STOCK_TOKEN`, if set. Daicho sends it only over HTTPS or to loopback.
  schemas:
    Reservation:
      type: object
      required: [goods]
      properties:
        goods:
          description: Units by SKU.
          type: object
          maxProperties: 5000
          propertyNames: { minLength: 1, maxLength: 128 }
          additionalProperties: { type: integer, format: int64, minimum: 1 }
    Skus:
      type: object
      required: [skus]
      properties:
        skus:
          description: Spelled as in the request.
          type: array
          minItems: 1
          items: { type: string }
  responses:
    NoRestocking:
      description: The service has no such operation. Daicho opens a `restock by hand` entry in the register.
    Refused:
      description: The token is missing or wrong. Daicho does not retry, and opens an entry in the register.
    Later:
      description: Daicho tries again with the same key, so it does not matter whether the request took effect.
      headers:
        Retry-After:
          description: Seconds or an HTTP date. Daicho waits at least so long.
          schema: { type: string }
