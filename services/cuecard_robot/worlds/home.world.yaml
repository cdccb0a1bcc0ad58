# A small flat, 8 by 5.5 m, for the simulator.
map: home.map.yaml
robot: {start: dock, radius: 0.18, tool_width: 0.3}
simulator: {speed: 4}

person: sofa
trash: bin
places:
  dock: {at: [4.3, 0.5], also: [charger, base]}
  sofa: {at: [6.5, 1.5], also: [couch]}
  desk: {at: [7.0, 4.3]}
  sink: {at: [1.0, 4.4]}
  counter: {at: [2.6, 4.4]}
  fridge: {at: [1.1, 3.0], container: true}
  table: {at: [2.0, 1.8]}
  bin: {at: [3.1, 0.8], also: [trash, rubbish]}

objects:
  sponge: {at: sink, about: [wipes up spills]}
  water: {at: counter, about: [drink, still]}
  cola: {at: fridge, also: [coke], about: [drink, fizzy, caffeine]}
  apple: {at: table, about: [fruit, snack]}
  crisps: {at: counter, also: [chips], about: [snack, salty]}
  mug: {at: desk, also: [cup]}
  book: {at: desk, about: [to read]}

regions:
  kitchen: [[0.1, 0.1], [3.6, 5.4]]
  living room: [[3.7, 0.1], [7.9, 5.4]]
  rug: [[1.8, 2.8], [2.8, 3.7]]
keep_out:
  stairs: [[3.7, 4.3], [5.2, 5.4]]
