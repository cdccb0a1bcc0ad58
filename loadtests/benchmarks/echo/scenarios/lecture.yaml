name: lecture
instructions: Every line is authored, so that many rooms can run at once.
silence_seconds: 0
lines: {unclear: [], help: []}
stages:
  - name: telling
    count: 1000
    ask:
      - Owls can turn their heads a long way round. That is because their eyes cannot move at all.
      - The library opens at nine, and closes at six. On Saturdays we shut an hour earlier.
      - Not quite. Start with the larger number, go up by twenty, and then count on four more.
      - Yes, that's right! You are getting quicker at these. Shall we try something harder now?
      - Once there was a fox who collected buttons. One morning, he found that all of them were gone.
      - Please take the lift to the third floor. The meeting room is the second door on your left.
      - No, penguins do not live at the North Pole. You will find most of them in the far south.
      - Thank you for waiting. I have told them that you are here, and someone is on the way.
      - Rain begins as water from the sea. The sun lifts it, the wind carries it, and the cold lets it fall.
      - Sorry, I can't stop the clock. But we still have seven minutes, which is plenty of time.
