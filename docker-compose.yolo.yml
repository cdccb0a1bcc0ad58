# Adds ultralytics to `vision`: docker compose -f docker-compose.yml -f docker-compose.yolo.yml up
services:
  vision:
    image: cuecard:0.1.0-yolo
    build: {context: ., dockerfile: deploy/Dockerfile, args: {EXTRA: yolo}}
    environment:
      CUECARD_OBJECT_MODEL: ${CUECARD_OBJECT_MODEL:-Ultralytics/YOLO11/yolo11n.pt}
