# Every reply is an authored line, and the question is open, so any clip is an answer.
name: authored-replies
instructions: You take notes of what a caller says.
silence_seconds: 0
lines:
  answered: Thank you.
  help: Say whatever you like.
  off_topic: Thank you.
  unclear: Sorry, I missed that.
  thinking: Take your time.
stages:
  - name: listening
    ask: What would you like to tell me?
    count: 100
