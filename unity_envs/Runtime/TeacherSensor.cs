using System;
using System.Collections.Generic;
using System.Linq;
using Unity.MLAgents;
using Unity.MLAgents.Sensors;
using UnityEngine;

namespace MLAgentsTransfer
{
    /// <summary>
    /// Offers an agent's old sensors to the teacher while a trainer is connected. At any other time it has none, so the
    /// same prefab runs the exported model, and passes the Inspector's check of it.
    /// </summary>
    [AddComponentMenu("ML Agents/Teacher Sensor")]
    [DisallowMultipleComponent]
    public class TeacherSensor : SensorComponent
    {
        [Tooltip("Inactive children of the agent that hold its old sensor components, as they were.")]
        public GameObject[] Parked = { };

        [Tooltip("The old Space Size of Behavior Parameters, if that vector has changed. A script beside this one fills it, in CollectTeacherObservations.")]
        [Min(0)]
        public int VectorSize;

        [Tooltip("The old Stacked Vectors of Behavior Parameters.")]
        [Range(1, 50)]
        public int StackedVectors = 1;

        bool m_HasComplained;

        /// <summary>Whether the agent's decisions come from a trainer, so that the old sensors are sent.</summary>
        public bool IsTeaching => Training.IsOnFor(this);

        /// <summary>What is wrong with the set-up, and its fix; or null.</summary>
        public string Problem
        {
            get
            {
                if (!TryGetComponent<Agent>(out _))
                {
                    return "Teacher Sensor is not on an agent. Move it to the GameObject that has the Agent.";
                }
                foreach (var each in Parked.Where(each => each != null))
                {
                    if (each == gameObject || !each.transform.IsChildOf(transform))
                    {
                        return $"The parked object '{each.name}' is no child of the agent. Put the old sensors on one.";
                    }
                    if (each.activeSelf)
                    {
                        return $"The parked object '{each.name}' is active, so the agent keeps its sensors. Untick it.";
                    }
                    if (!SensorsOn(each).Any())
                    {
                        return $"The parked object '{each.name}' has no sensor component. Move the old ones to it.";
                    }
                }
                return VectorSize > 0 && !TryGetComponent<ITeacherObservations>(out _)
                    ? "Nothing fills the teacher's vector. Let the Agent implement ITeacherObservations, or set Vector Size to 0."
                    : null;
            }
        }

        /// <summary>Those that the agent would collect if the parked objects were active.</summary>
        public IEnumerable<SensorComponent> ParkedComponents =>
            Parked.Where(each => each != null).SelectMany(SensorsOn).Distinct();

        /// <inheritdoc/>
        public override ISensor[] CreateSensors()
        {
            if (!IsTeaching)
            {
                return Array.Empty<ISensor>();
            }
            if (Problem is string problem)
            {
                // The Inspector asks again at each repaint.
                if (!m_HasComplained)
                {
                    Debug.LogError(problem, this);
                }
                m_HasComplained = true;
                return Array.Empty<ISensor>();
            }
            return CreateMarkedSensors();
        }

        ISensor[] CreateMarkedSensors()
        {
            var sensors = ParkedComponents.SelectMany(each => each.CreateSensors()).ToList();
            var vector = VectorSize > 0 ? new VectorSensor(VectorSize) : null;
            if (vector != null)
            {
                sensors.Add(StackedVectors > 1 ? new StackingSensor(vector, StackedVectors) : (ISensor)vector);
            }
            var scripts = GetComponents<ITeacherObservations>();

            // An update empties a sensor, and the Agent updates them in the order of their names. So one updates all,
            // and only then are they filled.
            void UpdateAll()
            {
                foreach (var sensor in sensors)
                {
                    sensor.Update();
                }
                foreach (var script in scripts)
                {
                    script.CollectTeacherObservations(vector);
                }
            }

            return sensors.Select((each, index) => (ISensor)new MarkedSensor(each, index == 0 ? UpdateAll : (Action)null))
                .ToArray();
        }

        static IEnumerable<SensorComponent> SensorsOn(GameObject parked) =>
            Hierarchy.ComponentsUnder<SensorComponent>(parked.transform).Where(each => !(each is TeacherSensor || each is CostSensor));

        // Without one such message, the Inspector shows no box to switch the component off.
        void Start() { }
    }
}
