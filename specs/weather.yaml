# yaml-language-server: $schema=mcpgen.schema.json
mcpgen: 1
name: weather
version: 0.1.0
description: The weather in a city now. 查询城市的实时天气。

env:
  OPENWEATHER_API_KEY: { description: An API key from openweathermap.org, secret: true }
  OPENWEATHER_URL: { description: Base URL of the API, default: "https://api.openweathermap.org" }

sources:
  openweather:
    url: "{{ env.OPENWEATHER_URL }}"
    auth:
      query: { appid: "{{ env.OPENWEATHER_API_KEY }}" }

tools:
  get_weather:
    title: 实时天气
    description: 查询一个城市当前的天气、气温、湿度和风速。Use this for the weather in a city right now.
    input:
      city: { type: string, minLength: 1, description: "城市名称，例如 Beijing 或 London,GB" }
      units: { type: string, enum: [metric, imperial], default: metric, description: 摄氏度或华氏度 }
      language: { type: string, default: zh_cn, description: 天气描述的语言，例如 zh_cn 或 en }
    # OpenWeather has deprecated weather requests by city name, so the first step gets coordinates.
    steps:
      - name: location
        http: { path: /geo/1.0/direct, query: { q: "{{ input.city }}", limit: 1 } }
        fail: { when: "{{ result | length == 0 }}", message: "找不到城市“{{ input.city }}”，请试试它的英文名称。" }
        select: "[0]"
      - name: weather
        http:
          path: /data/2.5/weather
          query:
            lat: "{{ steps.location.lat }}"
            lon: "{{ steps.location.lon }}"
            units: "{{ input.units }}"
            lang: "{{ input.language }}"
      # The weather response can name a district, so the city's name comes from `location`.
      - value:
          city: "{{ steps.location.name }}"
          country: "{{ steps.location.country }}"
          conditions: "{{ steps.weather.weather[0].description }}"
          temperature: "{{ steps.weather.main.temp }}"
          feels_like: "{{ steps.weather.main.feels_like }}"
          humidity: "{{ steps.weather.main.humidity }}"
          wind_speed: "{{ steps.weather.wind.speed }}"
    errors:
      401: OpenWeather 拒绝了密钥，请让用户检查 OPENWEATHER_API_KEY。

resources:
  status:
    uri: status://server
    description: 服务器的状态和当前时间。
    mime_type: application/json
    value: { name: "{{ server.name }}", version: "{{ server.version }}", status: 运行中, time: "{{ now() }}" }

  docs:
    uri: docs://api
    description: 使用说明。
    mime_type: text/markdown
    text: |
      # 天气服务

      调用 `get_weather` 并给出城市名称，即可得到当前的天气。数据来自 OpenWeather。

prompts:
  weather_report:
    description: 为一个城市写一份天气报告。
    input:
      city: { type: string, description: 城市名称 }
      include_advice: { type: boolean, optional: true, description: 是否附上穿衣和出行建议 }
    text: >-
      请用 get_weather 查询{{ input.city }}的天气，并写一份简短的报告。
      {%- if input.include_advice %}最后请给出穿衣和出行建议。{% endif %}

tests:
  - call: get_weather
    input: { city: 北京 }
    mock:
      - http: GET /geo/1.0/direct
        sent: [q=%E5%8C%97%E4%BA%AC&limit=1, appid=]
        json: [{ name: Beijing, country: CN, lat: 39.9057, lon: 116.3913 }]
      - http: GET /data/2.5/weather
        sent: [lat=39.9057&lon=116.3913&units=metric&lang=zh_cn, appid=]
        json:
          name: Dongcheng
          weather: [{ id: 800, description: 晴 }]
          main: { temp: 21.5, feels_like: 20.9, humidity: 40, pressure: 1013 }
          wind: { speed: 3.1 }
    expect:
      json: { city: Beijing, country: CN, conditions: 晴, temperature: 21.5, feels_like: 20.9, humidity: 40, wind_speed: 3.1 }
  - call: get_weather
    input: { city: Atlantis }
    mock: { http: GET /geo/1.0/direct, json: [] }
    expect: { error: true, contains: 找不到城市“Atlantis” }
  - call: get_weather
    input: { city: London }
    mock: { http: GET /geo/1.0/direct, status: 401 }
    expect: { error: true, contains: OPENWEATHER_API_KEY }
  - read: status://server
    expect: { contains: [运行中, '"time":"2'] }
  - read: docs://api
    expect: { contains: "# 天气服务" }
  - prompt: weather_report
    input: { city: 上海 }
    expect: { contains: 上海, lacks: 建议 }
  - prompt: weather_report
    input: { city: 上海, include_advice: "true" }
    expect: { contains: 报告。最后请给出穿衣和出行建议。 }
