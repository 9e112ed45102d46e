"""Watch a Piper voice in a Pipecat pipeline, through `dulcet serve`: python watch.py VOICE [URL]"""

import asyncio
import sys
from pathlib import Path

from dulcet.stream.pipecat import DulcetProcessor  # First: it turns ONNX Runtime's telemetry off.

# isort: split
from pipecat.frames.frames import EndFrame, TTSSpeakFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.services.piper.tts import PiperTTSService as Piper
from pipecat.workers.runner import WorkerRunner


async def main(voice, url="http://127.0.0.1:8765"):
    # On a slow machine, Pipecat's default of 3 s would give up on lines.
    settings = Piper.Settings(voice=voice)
    tts = Piper(settings=settings, download_dir=Path("piper-voices"), stop_frame_timeout_s=60)
    likability = DulcetProcessor(url, voice="bot", speaker="Receptionist", team="Bots")

    @likability.event_handler("on_event")
    async def show(processor, event):
        if event.type == "score":
            print(f"{processor.speaker}: percentile so far {event.running.percentile:.0f}")

    # In a bot: Pipeline([transport.input(), stt, llm, tts, likability, transport.output()])
    worker = PipelineWorker(Pipeline([tts, likability]), enable_rtvi=False)
    lines = Path(__file__).with_name("lines.txt").read_text(encoding="utf-8").splitlines()
    await worker.queue_frames([*map(TTSSpeakFrame, lines), EndFrame()])
    runner = WorkerRunner()
    await runner.add_workers(worker)
    await runner.run()
    print(f"{likability.dropped_seconds:.0f} s went unscored")


asyncio.run(main(*sys.argv[1:] or sys.exit(__doc__)))
