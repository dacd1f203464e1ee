openapi: 3.0.3
info:
  title: Weather Forecast
  version: "1.0"
  description: Forecasts and weather alerts for cities. A sample; its server does not exist.
servers:
  - url: https://meteo.example/v1
tags:
  - name: cities
    description: Find the city that the other endpoints ask for.
  - name: forecast
    description: What the weather will be.
  - name: alerts
    description: Be told when the weather turns.
paths:
  /cities:
    get:
      operationId: searchCities
      summary: Find cities by name
      tags: [cities]
      parameters:
        - name: name
          in: query
          required: true
          schema: {type: string, minLength: 2}
          example: Oslo
      responses:
        "200":
          description: The cities that match, largest first.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: "#/components/schemas/City"}
  /cities/{cityId}/forecast:
    get:
      operationId: getForecast
      summary: Get the forecast for a city
      tags: [forecast]
      parameters:
        - $ref: "#/components/parameters/cityId"
        - name: days
          in: query
          description: How many days ahead.
          schema: {type: integer, minimum: 1, maximum: 14, default: 1}
        - name: unit
          in: query
          schema: {type: string, enum: [celsius, fahrenheit], default: celsius}
      responses:
        "200":
          description: One entry for each day.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: "#/components/schemas/Day"}
              example:
                - {date: "2026-03-01", low: -3, high: 4, sky: snow}
        "404":
          description: There is no such city.
  /alerts:
    get:
      operationId: listAlerts
      summary: List your weather alerts
      tags: [alerts]
      responses:
        "200":
          description: The alerts.
          content:
            application/json:
              schema:
                type: array
                items: {$ref: "#/components/schemas/Alert"}
    post:
      operationId: createAlert
      summary: Create a weather alert
      tags: [alerts]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Alert"}
      responses:
        "201":
          description: The new alert.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Alert"}
  /alerts/{alertId}:
    delete:
      operationId: deleteAlert
      summary: Delete a weather alert
      tags: [alerts]
      parameters:
        - name: alertId
          in: path
          required: true
          schema: {type: integer}
      responses:
        "204":
          description: It is gone.
components:
  parameters:
    cityId:
      name: cityId
      in: path
      required: true
      schema: {type: integer}
      example: 7
  schemas:
    City:
      type: object
      properties:
        id: {type: integer, example: 7}
        name: {type: string, example: Oslo}
        country: {type: string, example: "NO"}
    Day:
      type: object
      properties:
        date: {type: string, format: date}
        low: {type: number}
        high: {type: number}
        sky: {type: string, enum: [clear, cloud, rain, snow]}
    Alert:
      type: object
      required: [id, cityId, when]
      properties:
        id: {type: integer, readOnly: true, example: 31}
        cityId: {type: integer, example: 7}
        when: {type: string, enum: [frost, storm, heat]}
