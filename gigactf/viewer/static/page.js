// Puts the page together. Each part knows the stage and the settings, and no other part.

import { addBands } from "./bands.js";
import { Browsing } from "./browsing.js";
import { addControls } from "./controls.js";
import { addCursor } from "./cursor.js";
import { addDoubts } from "./doubts.js";
import { addLegend } from "./legend.js";
import { addScaleBar } from "./scale.js";
import { Stage } from "./stage.js";

const stage = new Stage();
for (const add of [addControls, addDoubts, addLegend, addBands, addScaleBar, addCursor]) add(stage);
new Browsing(stage).refresh();
